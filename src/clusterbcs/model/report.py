"""What every kind of result has in common."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from . import archive
from .checks import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Report:
    """A dataclass that prints, plots and saves. `cb.load` gives it back as its own type."""

    def summary(self) -> str:
        """A few lines on what was found, as `print` and the commands show them."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.summary()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .npz or .mat file, atomically. It opens with `load`, NumPy, MATLAB or Octave."""
        archive.write(Path(path), type(self).__name__, *self._saved())

    def save_picture(self, path: str | PathLike[str], **view: Any) -> None:
        """Write the picture that the commands do, as .png, .pdf, .svg or .jpg. It needs no display."""
        from .. import plots  # Matplotlib is slow to import

        plots.save(self._draw(plots.panels, **view), Path(path))

    def _draw(self, panels: Any, **view: Any) -> "Axes":
        """On axes from `panels(count)`; return any of them."""
        raise NotImplementedError

    def _saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The fields, and any more arrays for readers without this package."""
        return {field.name: getattr(self, field.name) for field in fields(self)}, {}  # type: ignore[arg-type]

    @classmethod
    def _loaded(cls, saved: dict[str, Any]) -> Self:
        """A field that did not exist when the file was written is None."""
        return cls(**{field.name: saved.get(field.name) for field in fields(cls)})  # type: ignore[arg-type]
