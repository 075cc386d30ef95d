"""The options and the output that several commands have in common."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from ..model.report import Report

Out = Annotated[Path | None, Option(help="Save the result to this .npz or .mat file.")]
Plot = Annotated[Path | None, Option(help="Save a picture to this .png, .pdf, .svg or .jpg file.")]
MethodName = Annotated[str, Option(help="auto, gibbs, sbl, tikhonov, tv, or another method's name.")]
MaxIter = Annotated[int | None, Option(min=1, help="The method's limit on iterations or sweeps.")]
Seed = Annotated[int, Option(min=0, help="For everything that is random.")]
Variable = Annotated[str | None, Option(help="The variable to use, where the file has several that fit.")]
Decimal = Annotated[str | None, Option(help="A text file's decimal mark, . or , where it is in doubt.")]
SkipRows = Annotated[int | None, Option(min=0, help="Lines to skip at the top of a text file.")]
MissingPulses = Annotated[str | None, Option(help="Pulses to ignore, such as 3,8:16,40.")]
MissingFrequencies = Annotated[str | None, Option(help="Likewise, frequencies.")]
Keep = Annotated[float | None, Option(help="Keep this share of the pulses, at random, as a trial.")]
Autofocus = Annotated[bool, Option("--autofocus", help="Estimate a phase error for each pulse.")]


def check_keep(keep: float | None) -> None:
    """Refuse what is no share."""
    if keep is not None and not 0 < keep <= 1:
        raise ValueError(f"--keep must be above 0 and at most 1, not {keep}")


def check_outputs(out: Path | None, plot: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse bad output paths before any work."""
    from ..files import ARRAY_SUFFIXES, check_output

    for path, suffixes in ((out, ARRAY_SUFFIXES), (plot, (".png", ".pdf", ".svg", ".jpg"))):
        if path is not None:
            check_output(path, suffixes, inputs)


def shows_progress() -> bool:
    """Whether someone is watching."""
    return sys.stderr.isatty()


def chosen_method(name: str, max_iter: int | None) -> Any:
    """The named method, with that limit if one is given."""
    from ..recovery import as_method

    method: Any = as_method(name)
    return method if max_iter is None else replace(method, max_iter=max_iter)


def interval(option: str, text: str | None, kind: type = float) -> Any:
    """A number, or LOW:HIGH as a pair; None stays None."""
    if text is None:
        return None
    try:
        low, *high = map(kind, text.split(":", 1))
    except ValueError:
        raise ValueError(f"{option} takes LOW:HIGH, such as 10:20, not {text!r}") from None
    return (low, *high) if high else low


def indices(option: str, text: str | None) -> list[int] | None:
    """From a list such as 3,8:16,40."""
    if text is None:
        return None
    spans = [interval(option, part, int) for part in text.split(",")]
    pairs = [span if isinstance(span, tuple) else (span, span + 1) for span in spans]
    if not all(0 <= start < stop <= 2**24 for start, stop in pairs):
        raise ValueError(f"{option} takes indices and spans START:STOP that count up from 0, not {text!r}")
    return [index for pair in pairs for index in range(*pair)]


def report_trial(error: float, zero_filled: float) -> None:
    """Print how well withheld samples were filled in."""
    from ..decibels import decibels

    own, plain = decibels([error, zero_filled])
    print(f"error against the full aperture, with its noise: {own:.1f} dB (zero filling: {plain:.1f} dB)")


def write(result: "Report", out: Path | None, plot: Path | None, **view: Any) -> None:
    """Save the result and its picture, where they are asked for."""
    if out:
        result.save(out)
        print(f"wrote {out}")
    if plot:
        result.save_picture(plot, **view)
        print(f"wrote {plot}")
