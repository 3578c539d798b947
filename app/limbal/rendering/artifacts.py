"""Encodes a result as the service sends it: a JSON document or a PNG."""

import base64
import time
from collections.abc import Collection, Sequence
from functools import partial

import cv2
import numpy as np

from limbal.errors import TooLarge
from limbal.formats.images.png import encode_png, encode_png_in_bands, encode_sparse_png
from limbal.recognition.normalization import normalize_iris
from limbal.rendering.overlays import draw_overlay, draw_stage
from limbal.results import IrisInstance, Layer, Segmentation
from limbal.schemas.options import Extra
from limbal.schemas.results import Contours, ImageInfo, Irises, Result, StageImage

MAX_REPEATED_PIXELS = 64_000_000


def build_document(result: Segmentation, include: Collection[Extra] = ()) -> Result:
    start_time = time.perf_counter()
    height, width = result.source.grey.shape
    iris = result.iris
    document = Result(
        method=result.method,
        model_version=result.model_version,
        image=ImageInfo(
            width=width,
            height=height,
            bit_depth=result.bit_depth,
            frame_count=result.capture.frame_count,
            eye=result.capture.eye,
        ),
        eye=result.eye,
        eye_source=result.eye_source,
        roll_degrees=_round_angle(result.roll_degrees),
        orientation_degrees=result.orientation_degrees,
        off_axis_degrees=_round_angle(iris.off_axis_degrees),
        pupil_visible=iris.pupil_visible,
        pupil=iris.pupil,
        limbus=iris.limbus,
        eyelids=iris.eyelids,
        confidence=round(iris.confidence, 4),
        other_irises=result.other_irises,
        mask_png=_encode_base64(encode_mask_png(iris, (height, width))),
        quality=result.quality,
        timings_ms=result.timings_ms,
    )
    if "layers" in include:
        document.layers_png = _encode_base64(encode_sparse_png(iris.label_map, iris.box, (height, width)))
    if "overlay" in include:
        document.overlay_png = _encode_base64(encode_overlay_png(result.pixels, [iris]))
    if "image" in include:
        document.image_png = _encode_base64(encode_png(result.pixels, use_up_filter=True))
    if "polar" in include:
        planes = normalize_iris(result.pixels, iris)
        document.polar_png, document.polar_mask_png = (_encode_base64(encode_png(plane)) for plane in planes)
    if "contours" in include:
        outline = iris.pupil_outline.astype(float).round(2).tolist()
        document.contours = Contours(
            pupil_outline=outline, pupil_ellipse=iris.pupil_ellipse, limbus_ellipse=iris.limbus_ellipse
        )
    if "stages" in include:
        document.stages = [
            StageImage(name=stage.name, png=_encode_base64(encode_png(draw_stage(stage), use_up_filter=True)))
            for stage in result.stages
        ]
    document.timings_ms["encode"] = round(1000 * (time.perf_counter() - start_time), 3)
    return document


def build_irises_document(results: Sequence[Segmentation], include: Collection[Extra] = ()) -> Irises:
    pixel_count = sum(result.source.grey.size for result in results)
    if len(results) > 2 and pixel_count > MAX_REPEATED_PIXELS and not {"image", "overlay"}.isdisjoint(include):
        raise TooLarge(
            f"`include` would repeat the image for {len(results)} irises, over the limit of {MAX_REPEATED_PIXELS:,} "
            "pixels in all. /v1/overlay draws them on one image."
        )
    return Irises(irises=[build_document(result, include) for result in results])


def encode_mask_png(iris: IrisInstance, image_shape: tuple[int, ...]) -> bytes:
    mask = cv2.inRange(iris.label_map, Layer.USABLE.value, Layer.USABLE.value)
    return encode_sparse_png(mask, iris.box, image_shape)


def encode_overlay_png(pixels: np.ndarray, irises: Sequence[IrisInstance]) -> bytes:
    return encode_png_in_bands(partial(draw_overlay, pixels, irises), pixels.shape, use_up_filter=True)


def _round_angle(degrees: float | None) -> float | None:
    return None if degrees is None else round(degrees, 2)


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
