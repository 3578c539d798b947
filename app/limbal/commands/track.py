"""`limbal track`: a recording to a table of pupils, its plot, and an overlay video on request."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from limbal.commands.signals import SignalGuard
from limbal.errors import InvalidParameter, UnreadableImage
from limbal.formats.files import write_atomically
from limbal.formats.sequences import open_recording
from limbal.settings import load_settings
from limbal.tracking.following import EyeFollower
from limbal.tracking.overlay import OverlayWriter
from limbal.tracking.run import TrackedFrame, track_frames
from limbal.tracking.table import HEADER, format_row, read_diameters
from limbal.workers.jobs import build_segmenter

TABLE_NAME, PLOT_NAME, OVERLAY_NAME = OUTPUT_NAMES = ("measurements.csv", "measurements.png", "overlay.mp4")


@dataclass
class _Totals:
    frame_count: int = 0
    has_times: bool = False
    status_counts: Counter[str] = field(default_factory=Counter)
    track_count: int = 0

    def add_frame(self, tracked: TrackedFrame) -> None:
        self.frame_count, self.track_count = self.frame_count + 1, len(tracked.rows)
        self.has_times |= tracked.rows[0][0].time_seconds is not None
        self.status_counts.update(row.status for row, _ in tracked.rows)


def run_command(arguments: Namespace) -> int:
    parameters, settings, directory = arguments.parameters, load_settings(workers=arguments.workers), arguments.out
    output_paths = [directory.resolve() / name for name in OUTPUT_NAMES]
    recording = open_recording(arguments.input, settings.max_pixels, settings.workers, output_paths)
    _check_output_paths(arguments.input, output_paths, overwrite=arguments.overwrite)
    follower = EyeFollower(build_segmenter(settings).pipeline, parameters, fits_eyelids=arguments.overlay)
    totals, is_complete = _Totals(), False
    with SignalGuard() as guard, closing(track_frames(follower, recording.frames, settings.workers)) as tracked_frames:
        # An input without a readable frame fails here, before an earlier result is replaced.
        if not (first_frames := list(islice(tracked_frames, 1))):
            raise UnreadableImage("The input holds no frame.")
        directory.mkdir(parents=True, exist_ok=True)
        for path in output_paths:
            path.unlink(missing_ok=True)
        try:
            frames = chain(first_frames, tracked_frames)
            with tqdm(frames, total=recording.frame_count, unit="frame", leave=False, disable=None) as progress:
                _write_frames(iter(progress), directory, follower if arguments.overlay else None, guard, totals)
            is_complete = True
        except UnreadableImage as error:
            print(f"limbal: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            print(f"limbal: Interrupted. The rows of {totals.frame_count} frames are kept.", file=sys.stderr)
            raise
        finally:
            with guard.defer_signals():
                _write_plot(directory, totals)
    statuses = ", ".join(f"{totals.status_counts[status]} {status}" for status in ("ok", "blink", "lost"))
    print(f"Frames: {totals.frame_count}. Tracks: {totals.track_count}. Rows: {statuses}. See {directory}.")
    return 0 if is_complete and totals.status_counts["ok"] else 1


def _check_output_paths(input_path: Path, output_paths: list[Path], *, overwrite: bool) -> None:
    for path in filter(Path.exists, output_paths):
        if path.samefile(input_path):
            raise InvalidParameter(f"{path} is both the input and an output. Choose another --out.")
        if not overwrite:
            raise InvalidParameter(f"{path} exists. Pass --overwrite to replace it, or choose another --out.")


def _write_frames(
    frames: Iterator[TrackedFrame], directory: Path, follower: EyeFollower | None, guard: SignalGuard, totals: _Totals
) -> None:
    """`follower` decodes the frames for the overlay; without it, none is written."""
    with ExitStack() as files:
        # Line buffering keeps whole rows in the file even if the process is killed.
        table = files.enter_context((directory / TABLE_NAME).open("x", 1, "utf-8", newline=""))
        overlay = files.enter_context(closing(OverlayWriter(directory / OVERLAY_NAME))) if follower else None
        table.write(HEADER)
        for tracked in frames:
            with guard.defer_signals():
                table.write("".join(format_row(row) for row, _ in tracked.rows))
                totals.add_frame(tracked)
                if overlay and follower and (source := follower.decode_frame(tracked.frame.capture)):
                    overlay.write_frame(source.pixels, tracked)


def _write_plot(directory: Path, totals: _Totals) -> None:
    from limbal.rendering.plots import plot_pupil_diameters

    if totals.frame_count:
        rows = read_diameters(directory / TABLE_NAME)
        plot = plot_pupil_diameters(rows, totals.frame_count, has_times=totals.has_times)
        write_atomically(directory / PLOT_NAME, plot)
