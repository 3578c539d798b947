"""One self-contained HTML page: the metrics and their plots, then the worst cases."""

import base64
from collections.abc import Callable, Iterator
from html import escape

import cv2
import numpy as np

from limbal.evaluation.datasets import LabelledImage
from limbal.evaluation.run import Case, Evaluation, Prediction
from limbal.formats.images.png import encode_png
from limbal.imaging.colour import convert_to_rgb
from limbal.recognition.error_rates import split_pairs
from limbal.rendering.overlays import draw_overlay

MAX_CASE_COUNT = 24
THUMBNAIL_WIDTH = 400
GROUND_TRUTH_COLOUR = (255, 0, 0)
CAPTION_METRICS = ("iou", "box_iou", "pupil_centre_error_px", "located", "both_eyes")
REPORT_HEAD = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Limbal evaluation</title>'
STYLE = """<style>body{font:15px system-ui;margin:2em}td,th{padding:.2em 1em .2em 0;text-align:left}
figure{display:inline-block;vertical-align:top;width:400px;margin:0 1em 1em 0;overflow-wrap:anywhere}
img{width:100%}</style>"""
LEGEND = "<h3>Worst first</h3><p>The ground truth is outlined in red; the mask is green, and lashes are magenta.</p>"


def render_report(evaluations: list[Evaluation], method: str, predict: Callable[[LabelledImage], Prediction]) -> str:
    """`predict` runs again on the worst cases, so that an evaluation need not keep its images in memory."""
    parts = [REPORT_HEAD, STYLE, f"<h1>Limbal: the {escape(method)} method</h1>"]
    for evaluation in evaluations:
        rows = "".join(f"<tr><th>{name}<td>{value:g}" for name, value in evaluation.metrics.items())
        parts.append(f"<h2>{escape(evaluation.name)}</h2><table>{rows}</table>")
        parts += _render_plots(evaluation)
        errors = [f"{case.entry.path}: {case.error}" for case in evaluation.cases if case.error]
        parts += [*(f"<p>Not scored: {escape(error)}" for error in errors), LEGEND]
        cases = sorted((case for case in evaluation.cases if not case.error), key=_compute_ranking_score)
        parts += [_render_case(case, predict(case.entry)) for case in cases[:MAX_CASE_COUNT]]
    return "\n".join(parts)


def _render_plots(evaluation: Evaluation) -> Iterator[str]:
    from limbal.rendering.plots import plot_det_curve, plot_iou_distribution

    if ious := [case.metrics["iou"] for case in evaluation.cases if "iou" in case.metrics]:
        yield _render_figure(plot_iou_distribution(ious), "The distribution of IoU")
    if comparisons := evaluation.comparisons:
        genuine, impostor = split_pairs(comparisons.distances, comparisons.eyes)
        if len(genuine) and len(impostor):
            caption = f"The DET curve of {len(genuine):,} genuine and {len(impostor):,} impostor pairs"
            yield _render_figure(plot_det_curve(genuine, impostor), caption)


def _render_figure(png: bytes, caption: str) -> str:
    """`caption` is HTML."""
    image = f'<img alt="" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def _compute_ranking_score(case: Case) -> float:
    """0 to 1, from the most informative metric that the labels allow; confidence if there is none."""
    metrics = case.metrics
    if "blinks_answered" in metrics:  # the flag does not say that no pupil shows
        return 1
    if case.entry.kind == "none":
        return 1 - metrics["answered"]
    overlap = metrics.get("iou", metrics.get("box_iou", case.confidence))
    return overlap * metrics.get("located", metrics.get("limbus_located", 1)) * metrics.get("both_eyes", 1)


def _render_case(case: Case, prediction: Prediction) -> str:
    pixels, ground_truth, results = prediction
    image = draw_overlay(pixels, [result.iris for result in results]) if results else convert_to_rgb(pixels).copy()
    if ground_truth is not None:
        contours = cv2.findContours(ground_truth.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        cv2.drawContours(image, contours, -1, GROUND_TRUTH_COLOUR, image.shape[1] // THUMBNAIL_WIDTH + 1)
    height = max(min(round(THUMBNAIL_WIDTH * image.shape[0] / image.shape[1]), 4 * THUMBNAIL_WIDTH), 1)
    png = encode_png(cv2.resize(image, (THUMBNAIL_WIDTH, height), interpolation=cv2.INTER_AREA), use_up_filter=True)
    values = {name: case.metrics[name] for name in CAPTION_METRICS if name in case.metrics}
    summary = ", ".join(f"{name} {value:.3f}" for name, value in (values | {"confidence": case.confidence}).items())
    return _render_figure(png, f"<b>{escape(str(case.entry.path))}</b><br>{summary if results else 'no iris'}")
