"""`clusterbcs isar`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import shared


def isar(
    files: Annotated[
        list[Path], Argument(help="Complex echoes with a column for each pulse; a file a station.")
    ],
    variable: shared.Variable = None,
    domain: Annotated[
        str, Option(help="The rows are range bins or frequencies: range, frequency, auto.")
    ] = "auto",
    pulses: Annotated[str | None, Option(help="A window START:STOP, counted from 0, without STOP.")] = None,
    ranges: Annotated[str | None, Option(help="Likewise, of range bins.")] = None,
    missing_pulses: shared.MissingPulses = None,
    missing_frequencies: shared.MissingFrequencies = None,
    keep: shared.Keep = None,
    oversample: Annotated[int, Option(min=1, help="Pixels for each Doppler bin.")] = 1,
    off_grid: Annotated[bool, Option(help="Also try scatterers between Doppler bins; slower.")] = True,
    autofocus: shared.Autofocus = False,
    align: Annotated[bool, Option("--align", help="Also estimate a range shift for each pulse.")] = False,
    bandwidth: Annotated[float | None, Option(help="In hertz, for a range axis in metres.")] = None,
    carrier: Annotated[
        float | None, Option(help="In hertz. Estimate the rotation, for cross-range in metres.")
    ] = None,
    prf: Annotated[float | None, Option(help="Pulses a second, for a Doppler axis in hertz.")] = None,
    method: shared.MethodName = "auto",
    max_iter: shared.MaxIter = None,
    seed: shared.Seed = 0,
    decimal: shared.Decimal = None,
    skip_rows: shared.SkipRows = None,
    out: shared.Out = None,
    plot: shared.Plot = None,
) -> None:
    """Form a range-Doppler image from radar echoes with missing pulses."""
    from ..files import TextLayout, read

    shared.check_outputs(out, plot, files)
    shared.check_keep(keep)
    stations = []
    for path in files:
        contents = read(path, TextLayout(decimal, skip_rows))
        fitting = [name for name, arrays in contents.groups.items() if all(map(_could_be_echoes, arrays))]
        stations += contents.choose(variable, fitting, "complex echoes", "--variable")
    selection = {
        "domain": domain,
        "missing_pulses": shared.indices("--missing-pulses", missing_pulses),
        "missing_frequencies": shared.indices("--missing-frequencies", missing_frequencies),
        "pulses": shared.interval("--pulses", pulses, int),
        "ranges": shared.interval("--ranges", ranges, int),
        "oversample": oversample,
    }
    options = {
        "off_grid": off_grid,
        "autofocus": autofocus,
        "align": align,
        "bandwidth": bandwidth,
        "carrier": carrier,
        "prf": prf,
        "method": shared.chosen_method(method, max_iter),
    }
    image_stations(stations, selection, options, keep, seed, out, plot)


def image_stations(
    stations: list[Any],
    selection: dict[str, Any],
    options: dict[str, Any],
    keep: float | None,
    seed: int,
    out: Path | None,
    plot: Path | None,
) -> None:
    """Image, report and save. With `keep`, the full aperture is the reference for a thinned one."""
    from ..applications import radar
    from ..applications.radar.trial import thinned, trial_errors

    reference = None
    if keep is not None:
        selection, reference = thinned(stations, keep, seed, **selection)
    echoes = stations[0] if len(stations) == 1 else stations
    result = radar.isar(echoes, **selection, **options, seed=seed, progress=shared.shows_progress())
    print(result.summary())
    if reference is not None:
        filled = result.filled if isinstance(result.filled, list) else [result.filled]
        shared.report_trial(*trial_errors(stations, selection, filled))
    shared.write(result, out, plot, reference=reference, zoom=True)


def _could_be_echoes(array: Any) -> bool:
    return bool(array.dtype.kind == "c" and array.ndim == 2 and min(array.shape) > 1)
