"""measurements.csv."""

import csv
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import cast

from limbal.schemas.measurement import Measurement, TrackStatus
from limbal.schemas.options import Eye

COLUMNS = [field.name for field in fields(Measurement)]
DECIMAL_PLACES = {"time_seconds": 6, "pupil_iris_ratio": 5, "confidence": 4}
DEFAULT_DECIMAL_PLACES = 3
HEADER = ",".join(COLUMNS) + "\n"


def format_row(row: Measurement) -> str:
    """One line. No value needs quoting."""
    return ",".join(_format_cell(name, getattr(row, name)) for name in COLUMNS) + "\n"


def _format_cell(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{DECIMAL_PLACES.get(name, DEFAULT_DECIMAL_PLACES)}f}"
    return "" if value is None else str(value).lower()


def read_diameters(path: Path) -> Iterator[Measurement]:
    """The rows of a table, with only the columns that the plot shows."""
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            time_seconds, diameter = (
                float(row[name]) if row[name] else None for name in ("time_seconds", "pupil_diameter")
            )
            eye, status = cast(Eye | None, row["eye"] or None), cast(TrackStatus, row["status"])
            yield Measurement(int(row["frame"]), time_seconds, int(row["track"]), eye, status, pupil_diameter=diameter)
