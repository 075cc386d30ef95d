"""The result file, format 1: every array as a plain variable, and one JSON text that ties them together."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from .. import files
from .checks import Array

FORMAT_VERSION = 1
_LONGEST_NAME = 56  # MATLAB allows 63 characters


def write(path: Path, kind: str, fields: dict[str, Any], extras: dict[str, Array]) -> None:
    """Save the fields. The extras, and a copy of each plain field, are for readers without this package."""
    variables: dict[str, Any] = {"format_version": FORMAT_VERSION, "kind": kind, "metadata": "", **extras}
    variables |= {name: value for name, value in fields.items() if isinstance(value, str | int | float)}
    if "seed" in fields:
        variables["seed"] = str(fields["seed"])  # it may not fit in 64 bits
    variables["metadata"] = json.dumps(
        {name: _pack(name, value, variables) for name, value in fields.items()}
    )
    files.write_arrays(path, variables)


def read(contents: files.Contents) -> dict[str, Any]:
    """The fields that `write` was given."""
    variables = contents.variables
    if not {"format_version", "metadata"} <= variables.keys():
        raise contents.refusal("is not a clusterbcs result")
    if (found := variables["format_version"].item()) != FORMAT_VERSION:
        raise ValueError(f"{contents.path} has format {found}, and this version reads only 1; upgrade it")

    def unpack(node: dict[str, Any]) -> Any:
        if "$array" in node:  # MATLAB has no flat arrays
            return variables[node["$array"]].reshape(node["shape"]).astype(node["dtype"], copy=False)[()]
        return tuple(node["$tuple"]) if "$tuple" in node else node

    try:
        return dict(json.loads(variables["metadata"].item(), object_hook=unpack))
    except (KeyError, TypeError, ValueError) as error:
        raise contents.refusal(f"is a damaged result ({error!r})") from error


def _pack(name: str, value: Any, variables: dict[str, Any]) -> Any:
    """`value` as JSON, its arrays moved into `variables`."""
    if isinstance(value, np.ndarray | complex) and np.asarray(value).dtype.kind in "biufc":
        array = np.asarray(value)
        name = re.sub(r"\W", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
        name += f"_{len(variables)}" * (name in variables)
        variables[name] = array
        return {"$array": name, "shape": array.shape, "dtype": array.dtype.name}
    if isinstance(value, np.ndarray | np.generic):
        return _pack(name, value.tolist(), variables)
    if isinstance(value, dict):
        return {str(key): _pack(f"{name}_{key}", entry, variables) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        entries = [_pack(f"{name}_{index}", entry, variables) for index, entry in enumerate(value)]
        return entries if isinstance(value, list) else {"$tuple": entries}
    return value if value is None or isinstance(value, str | int | float) else repr(value)
