"""annotations.json: the results of one run of `limbal segment`, in COCO format."""

from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from limbal.commands.inputs import InputFile, read_input_file
from limbal.commands.output_directory import OutputDirectory, OutputPaths
from limbal.commands.reporting import track_progress
from limbal.errors import InputError, InvalidParameter
from limbal.formats.coco import COCO_NAME
from limbal.formats.files import write_atomically
from limbal.formats.images.decoding import decode_image
from limbal.formats.images.headers import DECODE_ERRORS
from limbal.rendering.coco import CocoWriter, is_unedited_document
from limbal.results import Layer
from limbal.schemas.results import decode_base64_png


def check_annotations(root: Path, files: list[InputFile], *, overwrite: bool) -> None:
    """Raise `InvalidParameter` if the file cannot be written without ambiguity, or without losing corrections."""
    name, count = Counter(map(_get_file_name, files)).most_common(1)[0]
    if count > 1:
        raise InvalidParameter(f"{count} inputs would have the COCO name {name!r}. Pass their common directory.")
    path = root / COCO_NAME
    if not overwrite and path.exists() and not is_unedited_document(path.read_bytes()):
        raise InvalidParameter(
            f"{path} was edited, or is not this command's. Pass --overwrite to replace it, or choose another --out."
        )


def write_annotations(
    root: Path, files: list[InputFile], directory: OutputDirectory, *, uses_run_lengths: bool
) -> None:
    """An image without a result is listed without annotations, so that it can be labelled in the tool."""
    writer = CocoWriter(uses_run_lengths=uses_run_lengths)
    for file in track_progress(files):
        if paths := directory.find_listed_paths(file.path):
            masks = _read_masks(paths)
            writer.add_image(_get_file_name(file), masks["iris"].shape, masks)
            continue
        with suppress(InputError):  # it was reported, and no tool could show it
            writer.add_image(_get_file_name(file), decode_image(read_input_file(file.path)).pixels.shape, {})
    write_atomically(root / COCO_NAME, writer.encode_document())


def _get_file_name(file: InputFile) -> str:
    """The path below the directory that was given, or the name of a file that was given."""
    parts = PurePath(file.name).parts
    return "/".join(parts[1:] or parts)


def _read_masks(paths: OutputPaths) -> dict[str, np.ndarray]:
    """The iris comes from the mask's file, in which a user may have corrected it."""
    assert paths.document
    masks = {"iris": decode_base64_png(paths.document["mask_png"]) > 0}
    if paths.image_states.get("mask") == "edited":
        with suppress(*DECODE_ERRORS), Image.open(paths.get_path("mask")) as image:
            if image.size[::-1] == masks["iris"].shape:
                masks["iris"] = np.asarray(image.convert("L")) > 127
    if layers := paths.document.get("layers_png"):
        masks["pupil"] = (decode_base64_png(layers) == Layer.PUPIL) & ~masks["iris"]
    return masks
