"""`clusterbcs doa`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import shared

if TYPE_CHECKING:
    from ..files import Contents


def doa(
    recording: Annotated[
        Path, Argument(help="A .wav or .flac file, or an array with a row for each sensor.")
    ],
    positions: Annotated[Path, Option(help="A file with a row of 1 to 3 coordinates a sensor, in metres.")],
    variable: shared.Variable = None,
    positions_variable: shared.Variable = None,
    sensors_in: Annotated[
        str | None, Option(help="rows or columns, where the positions are in doubt.")
    ] = None,
    wavelength: Annotated[float | None, Option(help="In metres, for complex snapshots.")] = None,
    snapshots: Annotated[
        int | None, Option(min=1, help="The data is a covariance, of so many snapshots.")
    ] = None,
    sample_rate: Annotated[float | None, Option(help="In hertz, for real samples in an array.")] = None,
    band: Annotated[str | None, Option(help="The frequencies LOW:HIGH to use, in hertz.")] = None,
    speed: Annotated[float, Option(help="Of the waves, in metres a second.")] = 343.0,
    channels: Annotated[
        str | None, Option(help="The rows or channels to use, from 0, such as 1:5 or 0,2,3.")
    ] = None,
    azimuth: Annotated[str | None, Option(help="LOW:HIGH, or one value, in degrees.")] = None,
    elevation: Annotated[str | None, Option(help="LOW:HIGH, or one value, in degrees.")] = None,
    region: Annotated[str | None, Option(help="Search places X,Y,Z instead, such as -2:1,-1:0,4.6.")] = None,
    sources: Annotated[int | None, Option(min=1, help="Their number, if known.")] = None,
    dynamic_range: Annotated[
        float | None, Option(help="Decibels below the strongest source to report.")
    ] = None,
    block: Annotated[
        float | None, Option(help="Follow sources in blocks of so many seconds or snapshots.")
    ] = None,
    spread: Annotated[bool, Option("--spread", help="Sources have an extent.")] = False,
    decimal: shared.Decimal = None,
    skip_rows: shared.SkipRows = None,
    out: shared.Out = None,
    plot: shared.Plot = None,
) -> None:
    """Find the directions or places of the sources that an array of sensors hears."""
    from ..files import AUDIO_SUFFIXES, AudioFile, TextLayout, read, read_positions

    shared.check_outputs(out, plot, [recording, positions])
    layout, rows = TextLayout(decimal, skip_rows), shared.indices("--channels", channels)
    is_audio = recording.suffix.lower() in AUDIO_SUFFIXES
    count = AudioFile(recording).shape[0] if is_audio else None
    sensors = read_positions(positions, layout, positions_variable, len(rows) if rows else count, sensors_in)
    data: Any = recording
    if count:
        if wavelength or sample_rate:
            raise ValueError(f"{recording} has its own sample rate; leave out --wavelength and --sample-rate")
        if count != len(sensors) and rows is None:
            mend = "; choose among them with --channels" * (count > len(sensors))
            raise ValueError(
                f"{recording} has {count} channels, but {positions} has {len(sensors)} sensors{mend}"
            )
    elif (wavelength is None) == (sample_rate is None):
        raise ValueError("give either --wavelength for complex snapshots or --sample-rate for real samples")
    else:
        data = _data(
            read(recording, layout), variable, None if rows else len(sensors), wavelength is not None
        )

    from ..applications import directions

    found = directions.doa(
        data,
        sensors,
        wavelength=wavelength,
        n_snapshots=snapshots,
        sample_rate=sample_rate,
        band=shared.interval("--band", band),
        speed=speed,
        channels=rows,
        azimuth=shared.interval("--azimuth", azimuth),
        elevation=shared.interval("--elevation", elevation),
        region=None if region is None else [shared.interval("--region", side) for side in region.split(",")],
        n_sources=sources,
        dynamic_range=dynamic_range,
        block=block,
        spread=spread,
        progress=shared.shows_progress(),
    )
    print(found)
    shared.write(found, out, plot)


def _data(contents: "Contents", name: str | None, n_sensors: int | None, is_complex: bool) -> Any:
    """With channels to choose, `n_sensors` is not known, and the sensors are along the shorter side."""
    fitting = [
        name
        for name, arrays in contents.groups.items()
        if all(
            (n_sensors in array.shape if n_sensors else array.ndim == 2 and min(array.shape) > 1)
            and (array.dtype.kind == "c") == is_complex
            for array in arrays
        )
    ]
    what = ("complex snapshots" if is_complex else "real samples") + f" of {n_sensors} sensors" * bool(
        n_sensors
    )
    blocks = contents.choose(name, fitting, what, "--variable")
    blocks = [block if block.shape[:1] == (n_sensors or min(block.shape),) else block.T for block in blocks]
    return blocks[0] if len(blocks) == 1 else blocks
