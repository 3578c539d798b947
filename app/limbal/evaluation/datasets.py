"""The layout of a labelled directory, shared by evaluation and training.

DIRECTORY/images/NAME.ext   the images, at any depth
DIRECTORY/labels/NAME.png   their masks, if any; also in `masks/`, or named NAME_mask.png
DIRECTORY/annotations.json  COCO masks, in place of `labels/`
DIRECTORY/index.csv         optional: `file`, and any of `kind`, `eye`, `box`, `blink` and the CIRCLE_COLUMNS
"""

import csv
import io
import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from limbal.errors import InvalidParameter, UnreadableImage
from limbal.evaluation.annotations import ImageAnnotations, normalize_name, read_annotations
from limbal.formats.coco import COCO_NAME
from limbal.geometry import Circle
from limbal.schemas.options import IMAGE_SUFFIXES, LABEL_KINDS

MASK_DIRECTORIES = ("labels", "masks")
MASK_NAME_SUFFIX = re.compile(r"[-_. ]mask$")
CIRCLE_COLUMNS = ("pupil", "limbus", "left_iris", "right_iris")
DELIMITERS = ",;\t"
MAX_CLASS = 3
BLINK_VALUES = {"": False, "0": False, "false": False, "1": True, "true": True}


@dataclass(frozen=True)
class LabelledImage:
    """`eye` identifies whose eye it is. `box` is the left, top, right and bottom of the visible iris, in pixels."""

    path: Path
    kind: str | None
    mask_path: Path | None
    eye: str | None
    pupil: Circle | None
    limbus: Circle | None
    box: tuple[float, ...] | None
    left_iris: Circle | None = None
    right_iris: Circle | None = None
    is_blink: bool = False
    annotations: ImageAnnotations | None = None  # if `mask_path` is a COCO file

    @property
    def has_label(self) -> bool:
        return any((self.kind, self.eye, self.limbus, self.box, self.left_iris, self.right_iris))

    def read_mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """(H, W) uint8: the class of each pixel for the kind `classes`, otherwise 1 on the region, else 0."""
        assert self.mask_path is not None
        if self.annotations:
            try:
                return self.annotations.draw_mask(self.kind, shape[0], shape[1])
            except ValueError as error:
                raise InvalidParameter(f"{self.mask_path} does not fit {self.path.name}: {error}.") from None
        try:
            with Image.open(self.mask_path) as file:
                image = ImageOps.exif_transpose(file)
        except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
            raise UnreadableImage(f"The mask {self.mask_path} cannot be decoded.") from None
        if image.size != (shape[1], shape[0]):
            raise InvalidParameter(
                f"{self.mask_path} is not the size of its image: {image.width}x{image.height}, "
                f"expected {shape[1]}x{shape[0]}."
            )
        values = _extract_mask_values(image, has_classes=self.kind == "classes")
        if self.kind != "classes":
            return (values > values.max() / 2).view(np.uint8)
        if values.max() > MAX_CLASS:
            raise InvalidParameter(f"{self.mask_path} holds the value {values.max()}; classes are 0 to {MAX_CLASS}.")
        return values.astype(np.uint8)


def _extract_mask_values(image: Image.Image, *, has_classes: bool) -> np.ndarray:
    """(H, W): the brightest colour channel, or the alpha channel where that is what marks the region."""
    if image.mode == "P" and has_classes:
        return np.asarray(image)
    if image.mode != "P" and len(image.getbands()) == 1 and not image.has_transparency_data:
        return np.asarray(image)
    rgba = np.asarray(image.convert("RGBA"))
    colour, alpha = rgba[..., :3].max(2), rgba[..., 3]
    if alpha.min() == alpha.max():
        return colour
    if colour.min() == colour.max() or not colour[alpha > 0].any():
        return alpha
    # Black paint on a transparent layer is background, as it is without the layer.
    return colour * (alpha > 0) if has_classes else alpha * (colour > 0)


def read_dataset(directory: Path, default_kind: str | None = None) -> list[LabelledImage]:
    """The entries of `directory`.

    Args:
        default_kind: of masks for which index.csv names no kind. None is `ring` for files and `usable` for COCO.
    """
    children = {path.name.lower(): path for path in directory.glob("*")}
    images_directory = children.get("images", directory / "images")
    images = _list_images(images_directory)
    if not images:
        raise InvalidParameter(f"{directory} has no image in a directory named `images`.")
    masks = _take_adjacent_masks(images)
    for name in MASK_DIRECTORIES:
        masks |= _list_images(children[name]) if name in children else {}
    annotations: dict[Path, ImageAnnotations] = {}
    if (coco_path := children.get(COCO_NAME)) and children.keys().isdisjoint(MASK_DIRECTORIES):
        annotations = read_annotations(coco_path, images)
        mask_paths = {path: coco_path for path, entry in annotations.items() if entry.select_kind(None)}
    else:
        if coco_path:
            warnings.warn(f"{coco_path} is ignored, because a directory of masks lies beside it.", stacklevel=2)
        mask_paths = _match_masks(images, masks)

    def build_entry(path: Path, row: dict[str, str]) -> LabelledImage:
        kind = annotations[path].select_kind(default_kind) if path in annotations else default_kind or "ring"
        return _build_entry(path, mask_paths.get(path), annotations.get(path), row, kind)

    if "index.csv" not in children:
        return [build_entry(path, {}) for path in annotations or images]

    paths_by_name = {name: path for path, name in images.items()}
    entries: dict[Path, LabelledImage] = {}
    for line_number, row in _read_index(children["index.csv"]):
        try:
            if not row.get("file"):
                raise ValueError("`file` is empty")
            path = images_directory / row["file"]
            if path not in images:
                name = normalize_name(row["file"].replace("\\", "/"))
                path = paths_by_name.get(name) or paths_by_name.get(name.removeprefix("images/"), path)
            if path in entries:
                raise ValueError(f"{row['file']} is listed twice")
            entries[path] = build_entry(path, row)
        except ValueError as error:
            raise InvalidParameter(f"{children['index.csv']}, line {line_number}: {error}.") from None
    if not entries:
        raise InvalidParameter(f"{children['index.csv']} lists no image.")
    return list(entries.values())


def _remove_extension(name: str) -> str:
    return name.rpartition(".")[0]


def _list_images(directory: Path) -> dict[Path, str]:
    """Each image file below `directory` that is not hidden, and its normalized relative path."""
    names = {
        path: normalize_name(path.relative_to(directory).as_posix())
        for path in sorted(directory.rglob("*", recurse_symlinks=True))
    }
    return {
        path: name
        for path, name in names.items()
        if name.endswith(IMAGE_SUFFIXES) and "/." not in f"/{name}" and (path.is_file() or not path.exists())
    }


def _take_adjacent_masks(images: dict[Path, str]) -> dict[Path, str]:
    """Remove from `images` each NAME_mask.* that lies beside a NAME.*, and return those."""
    names = {*images.values(), *map(_remove_extension, images.values())}
    mask_paths = [
        path
        for path, name in images.items()
        if (match := MASK_NAME_SUFFIX.search(_remove_extension(name))) and name[: match.start()] in names
    ]
    return {path: images.pop(path) for path in mask_paths}


def _match_masks(images: dict[Path, str], masks: dict[Path, str]) -> dict[Path, Path]:
    """The mask of each image that has one: by relative path, or by file name where only one image has that name."""
    masks_by_stem = defaultdict(list)
    for path, name in masks.items():
        stem = _remove_extension(name)
        for key in {stem, MASK_NAME_SUFFIX.sub("", stem)}:
            masks_by_stem[key].append(path)
    stem_counts = Counter(PurePosixPath(name).stem for name in images.values())
    matches = {}
    for path, name in images.items():
        stem = PurePosixPath(name).stem
        keys = [name, _remove_extension(name), *([stem] if stem_counts[stem] == 1 else [])]
        candidates = next((masks_by_stem[key] for key in keys if key in masks_by_stem), [])
        if len({masks[mask] for mask in candidates}) == 1:  # their names differ in letter case at most
            candidates = [mask for mask in candidates if mask.stem == path.stem] or candidates
        if len(candidates) > 1:
            raise InvalidParameter(f"{path} has more than one mask: {candidates[0]} and {candidates[1]}.")
        if candidates:
            matches[path] = candidates[0]
    if masks and not matches:
        raise InvalidParameter(
            f"No mask is named after an image, for example {next(iter(masks))}. "
            "The mask of images/PATH/NAME.* is labels/PATH/NAME.png or labels/PATH/NAME_mask.png."
        )
    return matches


def _read_index(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each non-empty row below the header, which is the first row with a `file` cell."""
    try:
        text = path.read_text("utf-8-sig")
        for delimiter in DELIMITERS:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = ([cell.strip() for cell in cells] for cells in reader)
            headers = ([re.sub(r"[- ]", "_", cell.lower()) for cell in cells] for cells in rows)
            if header := next((cells for cells in headers if "file" in cells), None):
                break
        else:
            raise InvalidParameter(f"{path} needs a header with a `file` column, in UTF-8.")
        for cells in filter(any, rows):
            if any(cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells, but the header has {len(header)}")
            yield reader.line_num, dict(zip(header, cells, strict=False))
    except UnicodeDecodeError:
        raise InvalidParameter(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise InvalidParameter(f"{path}, line {reader.line_num}: {error}.") from None


def _parse_numbers(row: dict[str, str], column: str, count: int) -> tuple[float, ...] | None:
    if not (cell := row.get(column)):
        return None
    try:
        values = tuple(map(float, cell.split()))
    except ValueError:
        values = ()
    if len(values) != count or not all(map(math.isfinite, values)):
        raise ValueError(f"`{column}` is {cell!r}; expected {count} numbers with decimal points, separated by spaces")
    return values


def _build_entry(
    path: Path,
    mask_path: Path | None,
    annotations: ImageAnnotations | None,
    row: dict[str, str],
    default_kind: str | None,
) -> LabelledImage:
    kind = row.get("kind", "").lower() or (default_kind if mask_path or default_kind == "none" else None)
    if kind and kind not in LABEL_KINDS:
        raise ValueError(f"`kind` is {kind!r}; expected one of {', '.join(LABEL_KINDS)}")
    if kind and kind != "none" and mask_path is None:
        raise ValueError(f"{path.name} has no mask in `labels` or `masks`, or in {COCO_NAME}")
    circles = {name: Circle(*values) if (values := _parse_numbers(row, name, 3)) else None for name in CIRCLE_COLUMNS}
    if any(circle and circle.r <= 0 for circle in circles.values()):
        raise ValueError("a circle is `x y r`, with a positive radius")
    eye = " ".join(normalize_name(row.get("eye", "")).split()) or None
    if (blink := row.get("blink", "").lower()) not in BLINK_VALUES:
        raise ValueError(f"`blink` is {blink!r}; expected 0 or 1")
    box = _parse_numbers(row, "box", 4)
    return LabelledImage(
        path, kind, mask_path, eye, box=box, is_blink=BLINK_VALUES[blink], annotations=annotations, **circles
    )
