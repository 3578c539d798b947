import csv
import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from benchmarks.images import encode_image
from limbal.rendering.overlays import CIRCLE_COLOUR
from tests.commands.conftest import write_file
from tests.support.files import wait_until
from tests.support.videos import load_small_eye, write_video

COLUMNS = (
    "frame time_seconds track eye status pupil_x pupil_y pupil_diameter pupil_major pupil_minor pupil_angle "
    "limbus_x limbus_y limbus_diameter pupil_iris_ratio eyelid_aperture pupil_visible confidence"
)
EARLY_WORKERS_SCRIPT = """
import limbal.cli, limbal.tracking.parallel
limbal.tracking.parallel.IN_PROCESS_FRAME_COUNT = 16
raise SystemExit(limbal.cli.main())
"""


def read_rows(directory):
    with (directory / "measurements.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_video_gives_a_table_a_plot_and_an_overlay(tmp_path, run_command):
    frames = [load_small_eye(name) for name in ("grey", "grey", "closed", "grey")]
    path = write_video(tmp_path / "eye.mkv", frames, milliseconds=[0, 20, 100, 120])
    assert run_command("track", path, "--out", tmp_path, "--overlay").exit_status == 0
    rows = read_rows(tmp_path)
    assert list(rows[0]) == COLUMNS.split()
    assert (rows[0]["pupil_visible"], float(rows[0]["pupil_diameter"])) == ("true", pytest.approx(41.8, rel=0.02))
    assert list(rows[2].values()) == ["2", "0.100000", "0", "", "blink", *[""] * 13]
    # The blink's shade spans 50 of the 120 ms.
    plot = np.asarray(Image.open(tmp_path / "measurements.png").convert("RGB")).astype(int)
    assert 0.33 < np.mean((plot[..., 2] - plot[..., 0] > 15).mean(0) > 0.5) < 0.45
    with av.open(tmp_path / "overlay.mp4") as container:
        overlay = {frame.time: frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)}
    assert list(overlay) == pytest.approx([0, 0.02, 0.1, 0.12])
    has_ellipses = [(abs(pixels - np.array(CIRCLE_COLOUR)).max(2) < 90).sum() > 50 for pixels in overlay.values()]
    assert has_ellipses == [True, True, False, True]

    assert "--overwrite" in run_command("track", path, "--out", tmp_path).stderr
    assert "both the input" in run_command("track", tmp_path / "overlay.mp4", "--out", tmp_path, "--overwrite").stderr
    assert (
        run_command("track", write_file(tmp_path / "a.mp4", b"text"), "--out", tmp_path, "--overwrite").exit_status == 2
    )
    assert read_rows(tmp_path) == rows


def test_a_corrupt_frame_of_a_directory_is_lost_and_named(tmp_path, run_command):
    png = encode_image(load_small_eye()[:239, :319])
    for name, content in {"1.png": png, "2.png": png[:999], "10.png": png, "measurements.png": png}.items():
        write_file(tmp_path / name, content)
    completed = run_command("track", tmp_path, "--out", tmp_path, "--overwrite", "--overlay")
    assert (completed.exit_status, "frame 1, '2.png'" in completed.stderr) == (1, True)
    assert [(row["status"], row["time_seconds"]) for row in read_rows(tmp_path)] == [
        ("ok", ""),
        ("lost", ""),
        ("ok", ""),
    ]


def test_a_worker_that_is_still_starting_survives_an_interrupt(tmp_path):
    path = write_file(tmp_path / "eye.mjpeg", encode_image(load_small_eye(), "JPEG") * 48)
    command = [sys.executable, "-c", EARLY_WORKERS_SCRIPT, "track", path, "--out", tmp_path, "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def list_workers():
            return [child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())]

        wait_until(list_workers)
        list_workers()[0].send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=120)[1]
    assert (process.returncode, stderr, len(read_rows(tmp_path))) == (0, "", 48)


def test_an_interrupt_keeps_the_rows_and_ends_the_workers(tmp_path):
    path = write_file(tmp_path / "eye.mjpeg", encode_image(load_small_eye(), "JPEG") * 5000)
    command = [sys.executable, "-c", EARLY_WORKERS_SCRIPT, "track", path, "--out", tmp_path, "--workers", "2"]
    # A background job of a shell inherits an ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True, "preexec_fn": restore_sigint}
    with subprocess.Popen(command, **options) as process:
        # The last rows come from the workers.
        for row_count in (0, 16, 32):
            wait_until(lambda: (tmp_path / "measurements.csv").exists() and count_lines(tmp_path) > row_count)  # noqa: B023
        children = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.communicate(timeout=120)[1]
    rows = read_rows(tmp_path)
    assert (process.returncode, stderr) == (130, f"limbal: Interrupted. The rows of {len(rows)} frames are kept.\n")
    assert all(row["confidence"] for row in rows)
    assert (tmp_path / "measurements.png").exists()
    assert len(children) >= 2
    wait_until(lambda: not any(map(is_running, children)))


def count_lines(directory):
    return (directory / "measurements.csv").read_bytes().count(b"\n")


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
