"""Compare two eye images: Limbal segments them, and open-iris encodes and matches.

    python match_with_open_iris.py FIRST SECOND [SERVICE_URL]

open-iris pins its own NumPy and pydantic, so run this where only `open-iris` and `httpx` are installed.
"""

import base64
import sys
from pathlib import Path

import cv2
import httpx
import iris
import numpy as np

ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


def sample_circle(circle: dict) -> np.ndarray:
    return np.stack([circle["x"] + circle["r"] * np.cos(ANGLES), circle["y"] + circle["r"] * np.sin(ANGLES)], 1)


def decode_grey_png(png: str) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_GRAYSCALE)


def build_template(path: str, service: httpx.Client) -> iris.IrisTemplate:
    result = service.post("v1/segment?include=image", content=Path(path).read_bytes()).raise_for_status().json()
    image, mask = decode_grey_png(result["image_png"]), decode_grey_png(result["mask_png"])
    limbus = result["limbus"]
    # Limbal's mask already excludes the eyelids, so the eyeball only has to surround the iris.
    eyeball = sample_circle({**limbus, "r": 1.2 * limbus["r"]})
    rubber_sheet = iris.PerspectiveNormalization()(
        iris.IRImage(img_data=image, eye_side="left"),
        iris.NoiseMask(mask=mask == 0),
        iris.GeometryPolygons(
            pupil_array=sample_circle(result["pupil"]), iris_array=sample_circle(limbus), eyeball_array=eyeball
        ),
        iris.EyeOrientation(angle=0.0),
    )
    return iris.IrisEncoder()(iris.ConvFilterBank()(rubber_sheet))


if __name__ == "__main__":
    url = sys.argv[3] if len(sys.argv) > 3 else "http://127.0.0.1:8000"
    with httpx.Client(base_url=url, trust_env=False) as client:
        first, second = (build_template(path, client) for path in sys.argv[1:3])
    print(f"Hamming distance: {iris.HammingDistanceMatcher().run(first, second):.3f}")
