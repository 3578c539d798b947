"""Plots, as PNG files."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from limbal.schemas.measurement import Measurement

DOTS_PER_INCH = 120
TRACE_SIZE, REPORT_SIZE = (10, 3.6), (4.8, 3.6)  # inches
# A longer recording is drawn as the range of each group of frames, so that the memory is bounded.
MAX_BIN_COUNT = 2400
BLINK_OPACITY, MIN_BLINK_OPACITY = 0.22, 0.06
DET_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5)


@dataclass(slots=True)
class _Bin:
    """Consecutive rows of one track. `position` is the first one's time, or its frame index."""

    position: float
    min_diameter: float = math.nan
    max_diameter: float = math.nan
    blink_count: int = 0


def plot_pupil_diameters(rows: Iterable[Measurement], frame_count: int, *, has_times: bool) -> bytes:
    """One line for each track, with its blinks shaded."""
    bin_size = max(math.ceil(frame_count / MAX_BIN_COUNT), 1)
    tracks: dict[int, dict[int, _Bin]] = defaultdict(dict)
    labels = {}
    for row in rows:
        if (position := row.time_seconds if has_times else row.frame) is None:
            continue
        labels[row.track] = f"track {row.track}" + (f", {row.eye} eye" if row.eye else "")
        entry = tracks[row.track].setdefault(row.frame // bin_size, _Bin(position))
        entry.blink_count += row.status == "blink"
        if (diameter := row.pupil_diameter) is not None:
            # With NaN as the second argument, both return the first.
            entry.min_diameter, entry.max_diameter = (
                min(diameter, entry.min_diameter),
                max(diameter, entry.max_diameter),
            )
    figure, axes = _create_axes(TRACE_SIZE, "time (s)" if has_times else "frame", "pupil diameter (px)")
    for track, bins in tracks.items():
        _draw_track(axes, list(bins.values()), bin_size, f"C{track}", labels[track])
    axes.margins(x=0)
    handles = [*axes.get_legend_handles_labels()[0], Patch(color="grey", alpha=BLINK_OPACITY, label="blink")]
    figure.legend(handles=handles, loc="outside upper right", ncols=min(len(handles), 6), frameon=False)
    return _encode_figure(figure)


def _draw_track(axes: Axes, bins: list[_Bin], bin_size: int, colour: str, label: str) -> None:
    positions = np.array([entry.position for entry in bins])
    diameters = np.ravel([(entry.min_diameter, entry.max_diameter) for entry in bins])
    axes.plot(positions.repeat(2), diameters, ".-", color=colour, label=label, linewidth=1, markersize=1.5)
    # Each bin extends halfway to its neighbours.
    padded = np.pad(positions, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    indices = [index for index, entry in enumerate(bins) if entry.blink_count]
    opacities = [max(BLINK_OPACITY * bins[index].blink_count / bin_size, MIN_BLINK_OPACITY) for index in indices]
    axes.broken_barh(
        [(edges[index], edges[index + 1] - edges[index]) for index in indices],
        (0, 1),
        facecolors=[to_rgba(colour, opacity) for opacity in opacities],
        transform=axes.get_xaxis_transform(),
        antialiased=False,
        linewidth=0,
    )


def plot_iou_distribution(ious: Sequence[float]) -> bytes:
    figure, axes = _create_axes(REPORT_SIZE, "IoU", "images")
    axes.hist(ious, bins=50, range=(0, 1))
    median = float(np.median(ious))
    axes.axvline(median, color="C1", label=f"median {median:.3f}")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.legend(loc="upper left")
    return _encode_figure(figure)


def plot_det_curve(genuine: np.ndarray, impostor: np.ndarray) -> bytes:
    """The detection error trade-off of sorted distances, on normal deviate axes. A rate of 0 gets its own tick."""
    figure, axes = _create_axes(REPORT_SIZE, "false-match rate (%)", "false-non-match rate (%)")
    # At each threshold just below a genuine distance, and above the last.
    false_match_rates = np.append(np.searchsorted(impostor, genuine) / len(impostor), 1)
    false_non_match_rates = np.arange(len(genuine), -1, -1) / len(genuine)
    to_deviates, coordinates = np.vectorize(NormalDist().inv_cdf), []
    for axis, rates, count in (
        (axes.xaxis, false_match_rates, len(impostor)),
        (axes.yaxis, false_non_match_rates, len(genuine)),
    ):
        min_rate = min(0.5 / count, 0.01)
        ticks = [tick for tick in DET_TICKS if tick > 3 * min_rate]
        axis.set_ticks(to_deviates([min_rate, *ticks]), ["0", *(f"{100 * tick:g}" for tick in ticks)])
        coordinates.append(to_deviates(rates.clip(min_rate, 0.99)))
    axes.plot(*coordinates, drawstyle="steps-pre")
    axes.set_xlim(right=0)  # 50%
    axes.set_ylim(top=0)
    return _encode_figure(figure)


def _create_axes(size: tuple[float, float], x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(size, DOTS_PER_INCH, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.grid(alpha=0.3)
    return figure, axes


def _encode_figure(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
