"""The COCO document of a set of results."""

import hashlib
import json
from typing import Any

import cv2
import numpy as np

from limbal import __version__
from limbal.formats.coco import encode_polygons, encode_run_lengths

CATEGORY_IDS = {"iris": 1, "pupil": 2}
CHECKSUM_SEPARATOR = b',"info":'


class CocoWriter:
    """Holds each annotation as JSON text, which takes a tenth of the memory of its numbers."""

    def __init__(self, *, uses_run_lengths: bool) -> None:
        self._uses_run_lengths = uses_run_lengths
        self._images: list[str] = []
        self._annotations: list[str] = []

    def add_image(self, file_name: str, shape: tuple[int, ...], masks: dict[str, np.ndarray]) -> None:
        """`masks` are (H, W) bool, by category."""
        image_id, (height, width) = len(self._images) + 1, shape[:2]
        self._images.append(_encode_json({"id": image_id, "file_name": file_name, "width": width, "height": height}))
        for category, mask in masks.items():
            if area := int(np.count_nonzero(mask)):
                segmentation = (
                    encode_run_lengths(mask).model_dump() if self._uses_run_lengths else encode_polygons(mask)
                )
                annotation = {
                    "id": len(self._annotations) + 1,
                    "image_id": image_id,
                    "category_id": CATEGORY_IDS[category],
                    "segmentation": segmentation,
                    "area": area,
                    "bbox": cv2.boundingRect(mask.view(np.uint8)),
                    "iscrowd": int(self._uses_run_lengths),  # how importers recognize run lengths
                }
                self._annotations.append(_encode_json(annotation))

    def encode_document(self) -> bytes:
        categories = [{"id": number, "name": name, "supercategory": ""} for name, number in CATEGORY_IDS.items()]
        members = f'"licenses":[],"categories":{_encode_json(categories)},"images":[{",".join(self._images)}]'
        body = f'{{{members},"annotations":[{",".join(self._annotations)}]'.encode()
        info = {"description": f"Model-labelled by Limbal {__version__}", "sha256": hashlib.sha256(body).hexdigest()}
        return body + CHECKSUM_SEPARATOR + _encode_json(info).encode() + b"}"


def is_unedited_document(content: bytes) -> bool:
    """Whether `content` is as a `CocoWriter` wrote it, so that replacing it loses no correction."""
    body, _, info = content.rpartition(CHECKSUM_SEPARATOR)
    return hashlib.sha256(body).hexdigest().encode() in info


def _encode_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
