"""The overlay video: each frame with its ellipses, eyelids and track labels."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from limbal.imaging.colour import convert_to_rgb
from limbal.rendering.overlays import draw_tracked_eye
from limbal.tracking.run import TrackedFrame

TIME_BASE = Fraction(1, 90_000)
DEFAULT_FPS = 30
ENCODER_OPTIONS = {"preset": "veryfast", "crf": "18"}
TEXT_COLOUR, LINE_HEIGHT = (255, 255, 0), 0.04  # of the frame's height


class OverlayWriter:
    """H.264 in MP4, with the rows' times, at the size of the first frame."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")  # FFmpeg would take a path with a colon for a URL
        self._container = av.open(self._file, "w", "mp4")
        self._stream: av.VideoStream | None = None
        self._timestamp = -1

    def write_frame(self, pixels: np.ndarray, tracked: TrackedFrame) -> None:
        canvas = convert_to_rgb(pixels)
        line_height = max(round(LINE_HEIGHT * len(canvas)), 12)
        for row, eye in tracked.rows:
            label = " ".join(filter(None, (str(row.track), row.eye)))
            origin = (4, (row.track + 1) * line_height)
            if eye:
                draw_tracked_eye(canvas, (eye.pupil, eye.limbus_ellipse), eye.eyelids)
                origin = round(eye.limbus.x - eye.limbus.r), round(eye.limbus.y - eye.limbus.r)
            text = label if eye else f"{label} {row.status}"
            cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, line_height / 32, TEXT_COLOUR, 1, cv2.LINE_AA)
        # 4:2:0 chroma needs even sides.
        canvas = cv2.copyMakeBorder(canvas, 0, canvas.shape[0] % 2, 0, canvas.shape[1] % 2, cv2.BORDER_REPLICATE)
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", DEFAULT_FPS, ENCODER_OPTIONS)
            self._stream.cctx.height, self._stream.cctx.width = canvas.shape[:2]
            self._stream.cctx.pix_fmt, self._stream.cctx.time_base = "yuv420p", TIME_BASE
        row = tracked.rows[0][0]
        time_seconds = row.frame / DEFAULT_FPS if row.time_seconds is None else row.time_seconds
        self._timestamp = max(round(time_seconds / TIME_BASE), self._timestamp + 1)
        frame = av.VideoFrame.from_ndarray(np.asarray(canvas, np.uint8), "rgb24")
        frame.pts, frame.time_base = self._timestamp, TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._file, self._container:
            if self._stream:
                self._container.mux(self._stream.encode())
