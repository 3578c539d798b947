"""summary.csv: one row for each input of this and earlier runs."""

import csv
import io
import os
from pathlib import Path
from typing import Any

from limbal.errors import InvalidParameter, LimbalError
from limbal.formats.files import write_atomically
from limbal.workers.messages import IrisSummary

CIRCLE_COLUMNS = [f"{circle}_{axis}" for circle in ("pupil", "limbus") for axis in "xyr"]
COLUMNS = ["source", "status", "mask", *CIRCLE_COLUMNS, "confidence", "quality_score", "acceptable", "advice", "detail"]
STATUS_INDEX, MASK_INDEX = COLUMNS.index("status"), COLUMNS.index("mask")
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class Summary:
    """Rows are keyed by the absolute path of their input. Mask paths are relative to the summary's directory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = _read_rows(path)

    def add_result(self, source: str, mask_path: str, iris: IrisSummary) -> None:
        circles = [f"{value:.2f}" for value in (*iris.pupil, *iris.limbus)]
        verdict = [str(iris.score), str(iris.acceptable).lower(), " ".join(iris.advice_codes)]
        self._add_row(source, ["ok", _escape_cell(mask_path), *circles, str(round(iris.confidence, 4)), *verdict, ""])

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


def summarize_document(document: dict[str, Any]) -> IrisSummary:
    """The summary of a result's JSON, from a service or from an earlier run."""
    quality = document["quality"]
    pupil, limbus = ((circle["x"], circle["y"], circle["r"]) for circle in (document["pupil"], document["limbus"]))
    advice_codes = tuple(advice["code"] for advice in quality["advice"])
    verdict = quality["score"], quality["acceptable"], advice_codes
    return IrisSummary(document.get("eye"), pupil, limbus, document["confidence"], *verdict)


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
