"""Text files, spreadsheets and XML as rows of cells. What could be split two ways is refused."""

import re
import unicodedata
from io import StringIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from charset_normalizer import from_bytes

from .columns import is_telling
from .guards import MAX_TEXT_BYTES, OCTAVE, Refusal, check_size
from .text import Rows

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_COMMENT = re.compile(r"^\W*?(%|//).*|#(?![A-Z/0]{3}).*")  # a spreadsheet's #DIV/0! is a bad value
_SPACED_SIGN = re.compile(r"(?<=[\d.]) ([+-]) (?=[\d.]+(?:[eE][+-]?\d+)?[ijIJ])")
_SPACED_UNIT = re.compile(r"(?<=[^\W\d]) +(?=[(\[][^\W\d]+[)\]])")
_ONE_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")


def read_cells(path: Path, decimal: str | None, skip_rows: int | None) -> dict[str, Rows]:
    """Each table under its name: a sheet's, or else the file's."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix == ".xlsx":
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_TEXT_BYTES:
        raise Refusal(f"the limit for text is {MAX_TEXT_BYTES // 2**20} MiB; save it as .npy or .mat")
    if suffix == ".xlsx":
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
        return {name: rows for name, sheet in sheets.items() if (rows := _of_sheet(sheet.iloc[skip_rows:]))}
    if suffix == ".xml":
        table = pd.read_xml(path, parser="etree", dtype=str).fillna("")
        return {path.stem: dict(enumerate([list(table), *table.map(str.strip).to_numpy().tolist()]))}
    return {path.stem: _split(_lines(path, skip_rows), decimal)}


def _of_sheet(sheet: Any) -> Rows:
    """Cells that are not text are written in full, and a formula's error is no number."""
    cells = sheet.map(lambda cell: _plain(str(cell)).strip() if cell == cell else "#N/A")
    cells = cells.loc[:, (cells != "").any()]
    return {number + 1: list(row) for number, *row in cells.itertuples() if any(row) and row[0][:1] != "%"}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def _lines(path: Path, skip_rows: int | None) -> dict[int, str]:
    text = _plain(str(from_bytes(path.read_bytes(), threshold=100, cp_isolation=_ENCODINGS).best()))
    if "\0" in text:
        raise Refusal("it is not text; the other formats are .mat, .npy, .npz, .h5 and .xlsx")
    if text.count("# name: ") > 1:
        raise Refusal(OCTAVE)
    lines: dict[int, str] = {}
    comment = ""
    for number, line in list(enumerate(re.split(r"\r\n?|\n", text), 1))[skip_rows:]:
        content = _COMMENT.sub("", line) if any(mark in line for mark in "#%/") else line
        if not re.search(r"[^\s,;\"]", content):
            comment = line.lstrip("#%/ ") or comment
        else:
            if not lines and number > 1 and _is_header(comment):  # as NumPy writes one
                lines[number - 1] = comment
            lines[number] = _SPACED_SIGN.sub(r"\1", content) if re.search("[ijIJ]", content) else content
    return lines


def _is_header(comment: str) -> bool:
    names = re.split(r"\s*[,;\t]\s*|\s+", _SPACED_UNIT.sub("", comment).strip())
    return is_telling(names) and all(name[:1].isalpha() for name in names)


def _split(lines: dict[int, str], decimal: str | None) -> Rows:
    if not lines:
        return {}
    numeric = {number: line.strip() for number, line in lines.items() if re.match(r'[\s"(+.-]*\d', line)}
    sample = "\n".join(list((numeric or lines).values())[-20:])
    if ";" in sample or ("\t" in sample and not re.search(r"\d,\s", sample)):
        separator = ";" if ";" in sample else "\t"
    elif "," in sample and ('"' in sample or not _commas_are_decimal(numeric, decimal)):
        separator = ","
    else:
        separator = " "
        lines = {
            number: " ".join(_SPACED_UNIT.sub("", line).replace('"', "").split())
            for number, line in lines.items()
        }
    # A title may open a quotation that it never closes.
    texts = [line.replace('"', "") if line.count('"') % 2 else line for line in lines.values()]
    width = max(line.count(separator) for line in texts) + 1
    check_size("the table", (len(texts), width))
    table = pd.read_csv(
        StringIO("\n".join(texts)),
        sep=separator,
        names=range(width),
        dtype=object,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    rows = zip(lines, texts, table.to_numpy().tolist(), strict=True)
    return {number: [cell.strip() for cell in row[: line.count(separator) + 1]] for number, line, row in rows}


def _commas_are_decimal(lines: dict[int, str], decimal: str | None) -> bool:
    """For a file with no semicolon, tab or quote, where "1,5" is one number or two."""
    if decimal or any("." in line for line in lines.values()):
        return decimal == ","
    if any(re.search(r"[\dij)] +[(+-]*\d|\d[+-]\d+,", line) for line in lines.values()):
        return True  # spaces part the numbers, or the comma is inside an imaginary part
    if not lines or not all(map(_ONE_COMMA_NUMBER.fullmatch, lines.values())):
        return False
    if any(re.search(r"^-0,|,0\d|^[^,]*$", line) for line in lines.values()):
        return True  # nobody writes the whole numbers -0 and 05, or leaves out a second column
    number, line = next((number, line) for number, line in lines.items() if "," in line)
    raise Refusal(f"line {number}, {line!r}, may be one number or two; say --decimal , or --decimal .")
