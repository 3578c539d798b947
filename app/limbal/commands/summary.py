"""summary.csv: one row for each input of this and earlier runs."""

import csv
import io
import os
from pathlib import Path
from typing import Any

from limbal.errors import InvalidParameter, LimbalError
from limbal.formats.files import FORMULA_PREFIXES, escape_cell, sort_naturally, write_atomically

CIRCLE_COLUMNS = [f"{circle}_{axis}" for circle in ("pupil", "limbus") for axis in "xyr"]
VERDICT_COLUMNS = ["confidence", "quality_score", "acceptable", "advice"]
# Up to 0.5.0, the file had only these. Later columns follow them, so that no column's index changes.
ORIGINAL_COLUMNS = ["source", "status", "mask", *CIRCLE_COLUMNS, *VERDICT_COLUMNS, "detail"]
COLUMNS = [*ORIGINAL_COLUMNS, "eye", "pupil_visible"]
STATUS_INDEX, MASK_INDEX = COLUMNS.index("status"), COLUMNS.index("mask")


class Summary:
    """Rows are keyed by the absolute path of their input. Mask paths are relative to the summary's directory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = _read_rows(path)

    def add_result(self, source: str, mask_path: str, document: dict[str, Any]) -> None:
        self._add_row(source, ["ok", escape_cell(mask_path), *format_result_cells(document)])

    def add_failure(self, source: str, error: LimbalError) -> None:
        self._add_row(source, [error.code, *[""] * (len(ORIGINAL_COLUMNS) - 3), escape_cell(str(error)), "", ""])

    def remove_row(self, source: str) -> None:
        self._rows.pop(escape_cell(source), None)

    def remove_moved_failures(self, old_directory: str, new_directory: str) -> None:
        """Drop each failure below `old_directory` whose file is gone and has a row below `new_directory`."""
        prefix = os.path.join(old_directory, "")
        for source, row in list(self._rows.items()):
            if row[STATUS_INDEX] == "ok" or not source.startswith(prefix) or os.path.exists(source):
                continue
            if os.path.join(new_directory, source.removeprefix(prefix)) in self._rows:
                del self._rows[source]

    def list_sources_without_eye_cells(self) -> list[str]:
        """The results whose rows an earlier release wrote."""
        return [source for source, row in self._rows.items() if row[STATUS_INDEX] == "ok" and not row[-1]]

    def list_sources(self) -> list[str]:
        return list(self._rows)

    def get_mask_path(self, source: str) -> str | None:
        row = self._rows.get(escape_cell(source))
        cell = row[MASK_INDEX] if row else ""
        return (cell[1:] if cell.startswith("'") and cell.startswith(FORMULA_PREFIXES, 1) else cell) or None

    def write_file(self) -> None:
        text = io.StringIO()
        sources = sort_naturally(self._rows)
        csv.writer(text).writerows([COLUMNS, *(self._rows[source] for source in sources)])
        write_atomically(self._path, text.getvalue().encode())

    def _add_row(self, source: str, cells: list[str]) -> None:
        self._rows[escape_cell(source)] = [escape_cell(source), *cells]


def format_result_cells(document: dict[str, Any]) -> list[str]:
    """The cells from `pupil_x` on, of a result's JSON. That of 0.4.1 has no `eye` or `pupil_visible`."""
    quality = document["quality"]
    circles = [f"{document[circle][axis]:.2f}" for circle in ("pupil", "limbus") for axis in "xyr"]
    advice_codes = " ".join(advice["code"] for advice in quality["advice"])
    verdict = [str(quality["score"]), str(quality["acceptable"]).lower(), advice_codes]
    eye = [document.get("eye") or "", str(document.get("pupil_visible", "")).lower()]
    return [*circles, str(round(document["confidence"], 4)), *verdict, "", *eye]


def _read_rows(path: Path) -> dict[str, list[str]]:
    if not path.exists():
        return {}
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file)
        try:
            if next(reader, COLUMNS) in (COLUMNS, ORIGINAL_COLUMNS):
                return {row[0]: row + [""] * (len(COLUMNS) - len(row)) for row in reader if "".join(row).strip()}
        except csv.Error:
            pass
    raise InvalidParameter(f"{path} does not have this command's columns. Move it, or choose another --out.")
