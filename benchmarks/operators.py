"""Random problems over many kinds of operator, for `survey.py`.

A kind takes a generator and the side of a square image, and gives an operator with side^2 columns.
"""

from dataclasses import dataclass

import numpy as np
import pywt
from scipy import fft, linalg, ndimage, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered_support, standard_normal

SIDES = (16, 32, 64, 128)
LARGEST_DENSE = 48
LARGEST_MATRIX = 32  # the side up to which a fast operator is also given as a matrix


@dataclass
class Case:
    kind: str
    A: object
    y: np.ndarray
    truth: np.ndarray
    noise_norm: float
    structure: object
    label: str
    basis: object = None


def operator(n_rows, n_atoms, forward, adjoint, dtype=float):
    return LinearOperator(
        (n_rows, n_atoms),
        lambda x: forward(x.ravel()).ravel(),
        lambda y: adjoint(y.ravel()).ravel(),
        dtype=dtype,
    )


def sampled(mask, transform, inverse, dtype):
    """Some entries of a unitary transform."""

    def adjoint(y):
        full = np.zeros(mask.shape, dtype)
        full[mask] = y
        return inverse(full, norm="ortho")

    def forward(x):
        return transform(x.reshape(mask.shape), norm="ortho")[mask]

    return operator(int(mask.sum()), mask.size, forward, adjoint, dtype)


def spectrum(mask):
    return sampled(mask, fft.fftn, fft.ifftn, complex)


def convolution(kernel):
    response = fft.rfftn(kernel)

    def filtered(by):
        return lambda x: fft.irfftn(fft.rfftn(x.reshape(kernel.shape)) * by, kernel.shape)

    return operator(kernel.size, kernel.size, filtered(response), filtered(response.conj()))


def rows_of(A, kept):
    return aslinearoperator(sparse.eye_array(A.shape[0], format="csr")[kept]) @ A


def dense_shape(rng, side):
    return int(rng.uniform(0.25, 0.45) * side**2), side**2


def radius(side):
    return np.hypot(*np.meshgrid(*2 * [fft.fftfreq(side)]))


def gaussian(rng, side):
    return standard_normal(rng, dense_shape(rng, side), rng.random() < 0.5)


def zeros_and_ones(rng, side):
    return (rng.random(dense_shape(rng, side)) < 0.5).astype(float)


def correlated_columns(rng, side):
    return ndimage.gaussian_filter1d(rng.standard_normal(dense_shape(rng, side)), rng.uniform(0.6, 1.2))


def ill_conditioned(rng, side):
    left, _, right = linalg.svd(rng.standard_normal(dense_shape(rng, side)), full_matrices=False)
    return left * np.geomspace(1, 10 ** -rng.uniform(1, 2), len(left)) @ right


def fading_columns(rng, side):
    """As with depth in EEG, or range in radar."""
    return gaussian(rng, side) * np.geomspace(1, 0.05, side**2)


def mixed_units(rng, side):
    """Features in units of their own. `draw` scales the coefficients to match."""
    return rng.standard_normal(dense_shape(rng, side)) * 10 ** rng.uniform(-2, 2, side**2)


def tall(rng, side):
    A = rng.standard_normal((3 * side**2 // 2, side**2))
    return A + rng.standard_normal((len(A), 5)) @ rng.standard_normal((5, side**2))


def near_field(rng, side):
    """Stepped frequencies from antennas along a wall, with cells near the resolution."""
    n_rows = dense_shape(rng, side)[0]
    across, depth = np.indices((side, side)).reshape(2, -1) + np.array([[0], [side / 2]])
    ranges = np.hypot(across - rng.uniform(-side / 2, 1.5 * side, (n_rows, 1)), depth)
    return np.exp(-2j * np.pi * rng.uniform(0.3, 1.3, (n_rows, 1)) * ranges) / ranges


def rereferenced(rng, side):
    """Rows less a common part, as after ICA. `draw` puts the noise through the same projection."""
    return rng.standard_normal(dense_shape(rng, side))


def expander(rng, side):
    n_rows, n_atoms = dense_shape(rng, side)
    places = rng.integers(n_rows, size=8 * n_atoms), np.repeat(np.arange(n_atoms), 8)
    return sparse.csr_array((np.ones(8 * n_atoms), places), (n_rows, n_atoms))


def random_fourier(rng, side):
    return spectrum(rng.random(side**2) < rng.uniform(0.2, 0.4))


def bursts(rng, side):
    return spectrum(np.repeat(rng.permutation(side**2 // 8) < side**2 // 20, 8))


def random_cosines(rng, side):
    return sampled(rng.random(side**2) < rng.uniform(0.3, 0.5), fft.idct, fft.dct, float)


def fine_grid(rng, side):
    """Three atoms to a resolution cell."""
    return spectrum((np.arange(side**2) < side**2 // 3) & (rng.random(side**2) < 0.7))


def demodulator(rng, side):
    """Chipping and integration of a sum of cosines."""
    chips = rng.choice([-1.0, 1.0], (side**2 // 4, 4))

    def forward(x):
        return (fft.idct(x, norm="ortho").reshape(chips.shape) * chips).sum(axis=1)

    return operator(
        len(chips), side**2, forward, lambda y: fft.dct((chips * y[:, None]).ravel(), norm="ortho")
    )


def sines_and_spikes(rng, side):
    n = side**2 // 2
    return operator(
        n,
        2 * n,
        lambda x: fft.idst(x[:n], norm="ortho") + x[n:],
        lambda y: np.r_[fft.dst(y, norm="ortho"), y],
    )


def seismic(rng, side):
    time = (fft.fftfreq(side**2) * side**2 / rng.uniform(1, 2)) ** 2
    return convolution((1 - time) * np.exp(-time / 2))


def random_filter(rng, side):
    return rows_of(convolution(np.pad(rng.standard_normal(48), (0, side**2 - 48))), slice(None, None, 3))


def fourier_lines(rng, side):
    return spectrum(np.tile(rng.permutation(side) < 0.4 * side, (side, 1)))


def motion_blur(rng, side):
    kernel = np.zeros((side, side))
    np.add.at(kernel, tuple(rng.integers(0, 2, (2, 7)).cumsum(axis=1)), 1)
    return convolution(kernel)


def low_resolution(rng, side):
    kept = np.flatnonzero((np.indices((side, side)) % 2 == 0).all(axis=0))
    return rows_of(convolution(np.exp(-((radius(side) * side / rng.uniform(1, 1.5)) ** 2))), kept)


def rays(rng, side):
    """Travel times between random points of the boundary."""
    n_rows, steps = int(0.4 * side**2), np.linspace(0, 1, 3 * side)
    ends = (1 + np.sqrt(2) * np.exp(2j * np.pi * rng.random((2, n_rows, 1)))) * side / 2 + 0.5j * side
    points = ends[0] * steps + ends[1] * (1 - steps)
    cells = np.floor([points.real, points.imag]).astype(int)
    inside = ((cells >= 0) & (cells < side)).all(axis=0)
    places = np.nonzero(inside)[0], (cells[0] * side + cells[1])[inside]
    matrix = sparse.csr_array((np.ones(inside.sum()), places), (n_rows, side**2))
    return matrix[inside.any(axis=1)]


def variable_density(rng, side):
    return spectrum(rng.random((side, side)) < 1 / (1 + (radius(side) / rng.uniform(0.12, 0.2)) ** 2))


def radial(rng, side):
    angles = np.arange(n := side // 3) * np.pi / n + rng.random()
    spokes = np.multiply.outer([np.cos(angles), np.sin(angles)], np.arange(-side, side) / 2)
    mask = np.zeros((side, side), bool)
    mask[tuple(np.round(spokes).astype(int) % side)] = True
    return spectrum(mask)


def lost_pixels(rng, side):
    return rows_of(aslinearoperator(sparse.eye_array(side**2)), rng.random(side**2) < 0.5)


def coils(rng, side):
    """Four receive coils, and a third of the lines."""
    lines = np.tile((rng.random(side) < 0.25) | (abs(fft.fftfreq(side)) < 0.06), (side, 1))
    place = np.add.outer(np.arange(side), 1j * np.arange(side)) / side
    away = place - np.array([0, 1, 1j, 1 + 1j])[:, None, None]
    maps, one = np.exp(-2 * abs(away) ** 2 + 2j * abs(away)).reshape(4, -1), spectrum(lines)

    def adjoint(y):
        return sum(gain.conj() * one.rmatvec(part) for gain, part in zip(maps, np.split(y, 4), strict=True))

    return operator(
        4 * one.shape[0], side**2, lambda x: np.array([one @ (gain * x) for gain in maps]), adjoint, complex
    )


DENSE = [
    *(gaussian, zeros_and_ones, correlated_columns, ill_conditioned, fading_columns),
    *(mixed_units, tall, near_field, rereferenced),
]
ON_A_CHAIN = [
    *(expander, random_fourier, bursts, random_cosines, fine_grid),
    *(demodulator, sines_and_spikes, seismic, random_filter),
]
ON_A_GRID = [near_field, fourier_lines, motion_blur, low_resolution, rays]
IN_WAVELETS = [variable_density, radial, lost_pixels, coils]
KINDS = list(dict.fromkeys(DENSE + ON_A_CHAIN + ON_A_GRID + IN_WAVELETS))


def sparse_signal(rng, side, n_active, is_grid, is_complex):
    """Clusters of some size, or lone atoms; with Gaussian, heavy-tailed or positive values."""
    if is_grid:
        bumps = ndimage.gaussian_filter(
            rng.standard_normal((side, side)), rng.choice([0, 1.5, 3]), mode="wrap"
        )
        support = bumps.ravel().argsort().argsort() < n_active
    else:
        support = clustered_support(rng, side**2, n_active, max(n_active // rng.choice([1, 8, 30, 200]), 1))
    values = standard_normal(rng, (side**2,), is_complex)
    return (
        support * [values, values * rng.lognormal(0, 1, side**2), 0.5 + abs(values)][rng.choice([0, 0, 1, 2])]
    )


def picture(rng, side):
    """Overlapping shaded ellipses, with a little texture."""
    places, image = np.indices((side, side)).reshape(2, -1).T / side, np.zeros(side**2)
    for size in 0.45 / np.arange(1, 25) ** 0.7:
        offsets = places - rng.uniform(0.2, 0.8, 2)
        inside = np.linalg.norm(offsets @ (np.eye(2) + 0.4 * rng.standard_normal((2, 2))), axis=1) < size
        image[inside] = rng.random() + offsets[inside] @ rng.standard_normal(2)
    return ndimage.gaussian_filter(image.reshape(side, side) + 0.05 * rng.standard_normal((side, side)), 0.6)


def wavelets(side, name):
    def analysed(x):
        return pywt.coeffs_to_array(pywt.wavedec2(x.reshape(side, side), name, "periodization", 2))

    def synthesised(w):
        return pywt.waverecn(pywt.array_to_coeffs(w.reshape(side, side), bands), name, "periodization")

    bands = analysed(np.zeros(side**2))[1]
    return operator(side**2, side**2, synthesised, lambda x: analysed(x)[0])


def draw(kind, rng, sides=SIDES):
    """One problem of a kind, of a random size, sparsity and noise, as a matrix or as an opaque operator."""
    side = rng.choice([min(side, LARGEST_DENSE) for side in sides[:3]] if kind in DENSE else sides)
    A, is_grid = kind(rng, side), kind in ON_A_GRID + IN_WAVELETS
    is_complex = A.dtype.kind == "c"
    if kind in IN_WAVELETS:
        basis = wavelets(side, rng.choice(["haar", "db2"]))
        image, has_phase = picture(rng, side).ravel(), is_complex and rng.random() < 0.5
        image = image * np.exp(3j * has_phase * np.linspace(0, 1, side**2) ** 2) if is_complex else image
        A, truth = A @ basis, basis.H @ image
    else:
        n_active = max(int(rng.uniform(0.1, 0.35) * min(A.shape[0], 0.4 * side**2)), 2)
        truth = sparse_signal(rng, side, n_active, is_grid, is_complex)
    if kind is mixed_units:
        truth /= np.linalg.norm(A, axis=0)
    snr, clean = rng.choice([15, 25, 35, 50]), A @ truth
    noise = (
        np.sqrt(np.mean(abs(clean) ** 2)) * 10 ** (-snr / 20) * standard_normal(rng, clean.shape, is_complex)
    )
    if kind is rereferenced:
        kept = linalg.orth(rng.standard_normal((len(A), len(A) * 4 // 5)))
        A, clean, noise = (kept @ (kept.T @ each) for each in (A, clean, noise))
    is_opaque = rng.random() < 0.5 or (isinstance(A, LinearOperator) and side > LARGEST_MATRIX)
    if is_opaque:
        A = aslinearoperator(A)
    elif isinstance(A, LinearOperator):
        A = np.column_stack([A @ column for column in np.eye(side**2)])
    label = f"{A.shape[0]} x {A.shape[1]} {'operator' if is_opaque else 'matrix'}, {snr} dB"
    structure = cb.Grid((side, side)) if is_grid else cb.Chain()
    return Case(kind.__name__, A, clean + noise, truth, np.linalg.norm(noise), structure, label)
