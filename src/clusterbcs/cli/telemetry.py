"""`clusterbcs telemetry`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import shared


def telemetry(
    recording: Annotated[
        Path, Argument(help="A table or an array with a column for each channel, or a .wav file.")
    ],
    keep: Annotated[float, Option(help="The numbers sent for each sample, above 0 and at most 1.")] = 0.5,
    channels: Annotated[str | None, Option(help="The channels to use, from 0, such as 1:9.")] = None,
    variable: shared.Variable = None,
    window: Annotated[int, Option(min=1, help="Samples in a window.")] = 256,
    ones: Annotated[int, Option(min=1, help="The sensor's additions for each sample.")] = 12,
    basis: Annotated[str, Option(help="An orthogonal wavelet, or dct.")] = "sym4",
    method: shared.MethodName = "auto",
    jobs: Annotated[int | None, Option(min=1, help="Worker processes.")] = None,
    sample_rate: Annotated[float | None, Option(help="In hertz, for the picture's time axis.")] = None,
    seed: shared.Seed = 0,
    decimal: shared.Decimal = None,
    skip_rows: shared.SkipRows = None,
    out: shared.Out = None,
    plot: shared.Plot = None,
) -> None:
    """Compress a recording as a sensor would, recover it, and report the error."""
    from ..files import AUDIO_SUFFIXES, TextLayout, read, read_recording
    from ..model.checks import check_number

    shared.check_outputs(out, plot, [recording])
    if sample_rate is not None:
        check_number("--sample-rate", sample_rate)
    if recording.suffix.lower() in AUDIO_SUFFIXES:
        samples, sample_rate = read_recording(recording)
    else:
        contents = read(recording, TextLayout(decimal, skip_rows))
        fitting = [
            name
            for name, (first, *more) in contents.groups.items()
            if not more and first.ndim < 3 and first.size > 1
        ]
        samples = contents.choose(variable, fitting, "the recording", "--variable")[0]
    samples = samples.reshape(len(samples), -1)
    samples = samples.T if samples.shape[1] > len(samples) else samples  # time runs along the longer side
    if (columns := shared.indices("--channels", channels)) and max(columns) >= samples.shape[1]:
        raise ValueError(f"--channels has {max(columns)}, but they run from 0 to {samples.shape[1] - 1}")

    from ..applications import biosignals

    result = biosignals.telemetry(
        samples[:, columns or slice(None)],
        keep,
        window=window,
        ones=ones,
        basis=basis,
        method=method,
        n_jobs=jobs,
        seed=seed,
        progress=shared.shows_progress(),
    )
    print(result)
    shared.write(result, out, plot, rate=sample_rate)
