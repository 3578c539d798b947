"""Draws the manual's plot by tracking a synthetic video: `python -m docs.draw_pupil_plot`."""

import math
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from limbal import Circle
from limbal.cli import main as run_limbal
from tests.support.videos import write_video
from training.synthetic.eyes import render_eye
from training.synthetic.specs import EyeSpec

SPEC = EyeSpec(320, 240, Circle(160, 120, 60), seed=3, lashes_hang=False)
FPS, DURATION, FLASH_TIME, BLINK_TIMES = 25, 6, 1.2, (0.6, 4.4)  # seconds


def render_frame(seconds: float) -> np.ndarray:
    """A pupil's response to a flash of light, between two blinks."""
    elapsed = max(seconds - FLASH_TIME, 0)
    dilation = 0.46 - 0.27 * (1 - math.exp(-((elapsed / 0.45) ** 2))) * math.exp(-elapsed / 1.6)
    is_closed = any(0 <= seconds - start < 0.2 for start in BLINK_TIMES)
    return render_eye(replace(SPEC, dilation=dilation, closed=is_closed)).image


def main() -> None:
    with TemporaryDirectory() as directory:
        video = write_video(Path(directory, "eye.mp4"), [render_frame(index / FPS) for index in range(FPS * DURATION)])
        run_limbal(["track", str(video), "--out", directory])
        shutil.copy(Path(directory, "measurements.png"), Path(__file__).parent / "pictures/pupil.png")


if __name__ == "__main__":
    main()
