"""summary.csv: one row for each input of this and earlier runs."""

import csv
import io
import os
from pathlib import Path
from typing import Any

from limbal.errors import InvalidParameter, LimbalError
from limbal.formats.files import write_atomically

CIRCLE_COLUMNS = [f"{circle}_{axis}" for circle in ("pupil", "limbus") for axis in "xyr"]
COLUMNS = ["source", "status", "mask", *CIRCLE_COLUMNS, "confidence", "quality_score", "acceptable", "advice", "detail"]
STATUS_INDEX, MASK_INDEX = COLUMNS.index("status"), COLUMNS.index("mask")
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class Summary:
    """Rows are keyed by the absolute path of their input. Mask paths are relative to the summary's directory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = _read_rows(path)

    def add_result(self, source: str, mask_path: str, document: dict[str, Any]) -> None:
        self._add_row(source, ["ok", _escape_cell(mask_path), *format_result_cells(document), ""])

    def add_failure(self, source: str, error: LimbalError) -> None:
        self._add_row(source, [error.code, *[""] * (len(COLUMNS) - 3), _escape_cell(str(error))])

    def remove_row(self, source: str) -> None:
        self._rows.pop(_escape_cell(source), None)

    def remove_moved_failures(self, old_directory: str, new_directory: str) -> None:
        """Drop each failure below `old_directory` whose file is gone and has a row below `new_directory`."""
        prefix = os.path.join(old_directory, "")
        for source, row in list(self._rows.items()):
            if row[STATUS_INDEX] == "ok" or not source.startswith(prefix) or os.path.exists(source):
                continue
            if os.path.join(new_directory, source.removeprefix(prefix)) in self._rows:
                del self._rows[source]

    def list_sources(self) -> list[str]:
        return list(self._rows)

    def get_mask_path(self, source: str) -> str | None:
        row = self._rows.get(_escape_cell(source))
        cell = row[MASK_INDEX] if row else ""
        return (cell[1:] if cell.startswith("'") and cell.startswith(FORMULA_PREFIXES, 1) else cell) or None

    def write_file(self) -> None:
        text = io.StringIO()
        csv.writer(text).writerows([COLUMNS, *(self._rows[source] for source in sorted(self._rows))])
        write_atomically(self._path, text.getvalue().encode())

    def _add_row(self, source: str, cells: list[str]) -> None:
        self._rows[_escape_cell(source)] = [_escape_cell(source), *cells]


def format_result_cells(document: dict[str, Any]) -> list[str]:
    """The cells from `pupil_x` to `advice`, of a result's JSON."""
    quality = document["quality"]
    circles = [f"{document[circle][axis]:.2f}" for circle in ("pupil", "limbus") for axis in "xyr"]
    advice_codes = " ".join(advice["code"] for advice in quality["advice"])
    verdict = [str(quality["score"]), str(quality["acceptable"]).lower(), advice_codes]
    return [*circles, str(round(document["confidence"], 4)), *verdict]


def _read_rows(path: Path) -> dict[str, list[str]]:
    if not path.exists():
        return {}
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file)
        try:
            if next(reader, COLUMNS) == COLUMNS:
                return {row[0]: row + [""] * (len(COLUMNS) - len(row)) for row in reader if "".join(row).strip()}
        except csv.Error:
            pass
    raise InvalidParameter(f"{path} does not have this command's columns. Move it, or choose another --out.")


def _escape_cell(text: str) -> str:
    """Make `text` valid UTF-8, and inert in a spreadsheet, which would run a cell that starts like a formula."""
    text = text.encode(errors="backslashreplace").decode()
    return "'" + text if text.startswith(FORMULA_PREFIXES) else text
