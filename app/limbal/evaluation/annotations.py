"""The masks of a labelled directory's annotations.json, in COCO format."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np
from pydantic import ValidationError

from limbal.errors import InvalidParameter
from limbal.formats.coco import CocoDocument, CocoSegmentation, decode_segmentation

# The values of the kind `classes`, in the order of painting: a pupil is cut out of an iris that was drawn as a disc.
CLASS_VALUES = {"sclera": 1, "iris": 2, "pupil": 3}
# Label Studio puts this before the name of an uploaded file.
UPLOAD_PREFIX = re.compile(r"(^|.*/)[0-9a-f]{8}(-|__)")


@dataclass(frozen=True, eq=False)
class ImageAnnotations:
    """The segmentations of one image, by category. `size` is its width and height as annotations.json states them."""

    size: tuple[int, int]
    segmentations: dict[str, list[CocoSegmentation]] = field(default_factory=dict, repr=False)

    def select_kind(self, default_kind: str | None) -> str | None:
        """An image without annotations is unlabelled, not empty: it may be one that nobody has corrected yet."""
        if "iris" in self.segmentations:
            return default_kind or "usable"
        return "pupil" if "pupil" in self.segmentations else None

    def draw_mask(self, kind: str | None, height: int, width: int) -> np.ndarray:
        """As `LabelledImage.read_mask`. Raises `ValueError` if the annotations do not fit an image of this size."""
        if self.size != (width, height):
            raise ValueError(f"its size is {self.size[0]}x{self.size[1]}, expected {width}x{height}")
        classes = np.zeros((height, width), np.uint8)
        for category, value in CLASS_VALUES.items():
            for segmentation in self.segmentations.get(category, ()):
                classes[decode_segmentation(segmentation, height, width)] = value
        if kind == "classes":
            return classes
        return (classes == CLASS_VALUES["pupil" if kind == "pupil" else "iris"]).view(np.uint8)


def normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def read_annotations(path: Path, images: Mapping[Path, str]) -> dict[Path, ImageAnnotations]:
    """The annotations of each image that the file lists. `images` holds each image's normalized relative path."""
    try:
        document = CocoDocument.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        location = ".".join(map(str, error["loc"][:3])) or "the document"
        raise InvalidParameter(f"{path} is not COCO JSON in UTF-8: {location}: {error['msg']}.") from None
    categories = {category.id: category.name.strip().lower() for category in document.categories}
    if {"iris", "pupil"}.isdisjoint(categories.values()):
        raise InvalidParameter(f"{path} has no category named `iris` or `pupil`.")
    by_id = {image.id: ImageAnnotations((image.width, image.height)) for image in document.images}
    if len(by_id) < len(document.images):
        raise InvalidParameter(f"{path} gives two images the same id.")
    for annotation in document.annotations:
        if annotation.image_id not in by_id or annotation.category_id not in categories:
            ids = f"image {annotation.image_id!r} and category {annotation.category_id!r}"
            raise InvalidParameter(f"{path} has an annotation of {ids}, and does not list both.")
        if annotation.segmentation:  # otherwise it is only a box
            category = categories[annotation.category_id]
            by_id[annotation.image_id].segmentations.setdefault(category, []).append(annotation.segmentation)
    images_by_file_name = defaultdict(list)
    for image_path, name in images.items():
        images_by_file_name[PurePosixPath(name).name].append((image_path, name))
    annotations: dict[Path, ImageAnnotations] = {}
    for image in document.images:
        matches = _match_images(image.file_name, images_by_file_name)
        if len(matches) != 1 or matches[0] in annotations:
            cause = "no file" if not matches else "several files" if matches[1:] else "the same file as another entry"
            raise InvalidParameter(f"{path}: {image.file_name!r} matches {cause} in `images`.")
        annotations[matches[0]] = by_id[image.id]
    return annotations


def _match_images(file_name: str, images_by_file_name: Mapping[str, list[tuple[Path, str]]]) -> list[Path]:
    """The image of this relative path. Annotation tools add or drop leading directories, so a suffix matches too."""
    file_name = file_name.replace("\\", "/")
    for name in (normalize_name(file_name), normalize_name(UPLOAD_PREFIX.sub("", file_name, count=1))):
        candidates = images_by_file_name.get(PurePosixPath(name).name, [])
        tiers = (
            [path for path, other in candidates if other == name and path.as_posix().endswith(file_name)],
            [path for path, other in candidates if other in (name, name.removeprefix("images/"))],
            [path for path, other in candidates if name.endswith(f"/{other}") or other.endswith(f"/{name}")],
        )
        if matches := next(filter(None, tiers), None):
            return matches
    return []
