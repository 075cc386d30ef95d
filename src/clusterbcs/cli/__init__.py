"""The command line, one file a command. Commands import what they need, so that --help answers at once."""

import io
import sys
import warnings
from contextlib import redirect_stdout, suppress

import typer

from .demo import demo
from .doa import doa
from .isar import isar
from .recover import recover
from .reproduce import reproduce
from .sar import sar
from .telemetry import telemetry

app = typer.Typer(
    help="Recover signals whose non-zeros come in clusters, from few linear measurements.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (demo, recover, isar, sar, doa, telemetry, reproduce):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input is one line on standard error and exit status 2; Ctrl-C is 130."""
    summary = io.StringIO()  # printed last, so that a closed pipe cannot stop a file from being saved
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
        try:
            with redirect_stdout(summary):
                app(arguments, prog_name="clusterbcs")
        except (ValueError, TypeError, OSError, MemoryError) as error:
            _say(f"error: {str(error) or 'out of memory'}")
            sys.exit(2)
        finally:
            with suppress(BrokenPipeError):
                print(summary.getvalue(), end="", flush=True)


def _say(message: str) -> None:
    """One line, in which a name taken from a file cannot drive the terminal."""
    print("".join(letter if letter.isprintable() else " " for letter in message), file=sys.stderr)
