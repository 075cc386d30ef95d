"""`clusterbcs sar`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import shared


def sar(
    files: Annotated[
        list[Path],
        Argument(help="Phase histories with fp, freq, x, y and z, as AFRL's; joined in the order given."),
    ],
    region: Annotated[
        str | None,
        Option(help="X,Y,Z in metres, such as -20:20,-20:20,0. By default, all that does not alias."),
    ] = None,
    spacing: Annotated[float | None, Option(help="Metres between pixels, at most.")] = None,
    wall: Annotated[
        str | None, Option(help="A slab across y: its near face, thickness and permittivity, as 0.5,0.2,6.")
    ] = None,
    missing_pulses: shared.MissingPulses = None,
    missing_frequencies: shared.MissingFrequencies = None,
    keep: shared.Keep = None,
    subapertures: Annotated[int, Option(min=1, help="Cut a wide aperture into so many tasks.")] = 1,
    autofocus: shared.Autofocus = False,
    method: shared.MethodName = "auto",
    max_iter: shared.MaxIter = None,
    seed: shared.Seed = 0,
    out: shared.Out = None,
    plot: shared.Plot = None,
) -> None:
    """Form an image in metres from phase histories and the antenna's track."""
    import numpy as np

    from ..applications import radar
    from ..applications.radar.aperture import measured_samples, pattern_masks
    from ..applications.radar.stations import unaliased_region
    from ..applications.radar.trial import dropped
    from ..files import read_phase_history

    shared.check_outputs(out, plot, files)
    shared.check_keep(keep)
    slab = None if wall is None else [shared.interval("--wall", part) for part in wall.split(",")]
    if slab is not None and len(slab) != 3:
        raise ValueError(f"--wall takes the near face's y, the thickness and the permittivity, not {wall!r}")
    history = read_phase_history(files)
    samples, is_known = measured_samples(history.samples, "fp")
    rows, columns = (
        pattern_masks(option, shared.indices(option, text), length, 1)[0]
        for option, text, length in zip(
            ("--missing-frequencies", "--missing-pulses"),
            (missing_frequencies, missing_pulses),
            samples.shape,
            strict=True,
        )
    )
    is_used = is_known & ~rows[:, None] & ~columns
    if keep is not None:
        is_used[:, dropped(np.flatnonzero(is_used.any(axis=0)), keep, np.random.default_rng(seed))] = False
    if region is None:
        bounds = unaliased_region(history.frequencies, history.track, history.reference)
    else:
        bounds = [shared.interval("--region", side) for side in region.split(",")]
    result = radar.sar(
        np.where(is_used, samples, np.nan),
        history.frequencies,
        history.track,
        region=bounds,
        reference=history.reference,
        wall=None if slab is None else radar.Wall(*slab),
        spacing=spacing,
        subapertures=subapertures,
        autofocus=autofocus,
        method=shared.chosen_method(method, max_iter),
        seed=seed,
        progress=shared.shows_progress(),
    )
    print(f"{len(samples)} frequencies, {is_used.any(axis=0).sum()} of {samples.shape[1]} pulses")
    print(result.summary())
    if (is_withheld := is_known & ~is_used).any():
        misses = (
            np.linalg.norm(each[is_withheld]) / np.linalg.norm(samples)
            for each in (result.filled - samples, samples)
        )
        shared.report_trial(*(float(miss) ** 2 for miss in misses))
    shared.write(result, out, plot, zoom=region is None)
