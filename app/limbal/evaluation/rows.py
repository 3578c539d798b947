"""A CSV row for each evaluated image."""

import csv
import io

from limbal.evaluation.run import Evaluation
from limbal.formats.files import escape_cell

LEADING_COLUMNS = ("folder", "file", "kind", "confidence", "quality_score")
ROWS_HEAD = ",".join(LEADING_COLUMNS) + ","


def render_rows(evaluations: list[Evaluation]) -> str:
    """A metric is empty where the image's labels do not allow it."""
    metric_names = dict.fromkeys(name for entry in evaluations for case in entry.cases for name in case.metrics)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*LEADING_COLUMNS, *metric_names, "error"])
    for evaluation in evaluations:
        for case in evaluation.cases:
            names = escape_cell(evaluation.name), escape_cell(str(case.entry.path)), case.entry.kind
            verdict = (round(case.confidence, 4), case.quality_score) if case.confidence else ("", "")
            metrics = (f"{case.metrics[name]:.6g}" if name in case.metrics else "" for name in metric_names)
            writer.writerow([*names, *verdict, *metrics, escape_cell(case.error or "")])
    return text.getvalue()
