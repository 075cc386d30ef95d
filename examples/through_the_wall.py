"""Image two objects behind a concrete wall whose own echo is 20 dB stronger, from 20 frequencies."""

import numpy as np
from scipy.constants import speed_of_light

import clusterbcs as cb

rng = np.random.default_rng(0)
wall = cb.Wall(y=0.5, thickness=0.2, permittivity=6)
hertz = np.sort(rng.choice(np.linspace(1e9, 3e9, 201), 20, replace=False))
antennas = np.outer(np.linspace(-1.2, 1.2, 21), [1, 0, 0])
x, y = np.hstack(
    [rng.normal([[-0.5], [1.6]], 0.06, (2, 30)), rng.uniform([[0.2], [2.5]], [[0.7], [2.55]], (2, 30))]
)

# A ray takes the quickest way through the wall.
across, inside = abs(antennas[:, :1] - x)[..., None], np.linspace(0, 0.1, 200)
in_air = np.hypot(across - inside, y[:, None] - wall.thickness)
paths = (in_air + wall.permittivity**0.5 * np.hypot(inside, wall.thickness)).min(axis=2)
waves = -4j * np.pi * hertz[:, None] / speed_of_light
objects = np.exp(waves[..., None] * paths) @ rng.standard_normal(120).view(complex)
faces = np.exp(waves * wall.y) - 0.5 * np.exp(waves * (wall.y + wall.thickness * wall.permittivity**0.5))
samples = objects + objects.std() * (9 * faces + 0.04 * rng.standard_normal((20, 42)).view(complex))

found = cb.sar(samples, hertz, antennas, region=((-1.2, 1.2), (1, 3), 0), wall=wall)
print(found.summary())
found.compare(span=30)[0].figure.savefig("through-the-wall.png")
