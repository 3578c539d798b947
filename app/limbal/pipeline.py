"""From a capture to results: decode, detect, segment, assess. Every interface runs this."""

import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from limbal import __version__
from limbal.detection.eye_pairs import EyePosition, assign_eye_positions
from limbal.detection.orientation import predict_orientation_logits
from limbal.detection.selection import EyeLabel, select_irises, select_single_capture
from limbal.errors import NoIris
from limbal.formats.capture import CROP_WIDTH, CROPPED, MASKED, Capture
from limbal.formats.containers import decode_capture
from limbal.formats.images.decoding import DecodedImage
from limbal.geometry import Box, Circle
from limbal.imaging.source import SourceImage
from limbal.inference.manifest import StoredModel, load_model, read_weights_name
from limbal.inference.session import ModelSession
from limbal.methods import SegmentIrises
from limbal.quality.assessment import assess_quality
from limbal.quality.model import VerdictModel
from limbal.recognition.encoding import IrisEncoder
from limbal.results import IrisInstance, Layer, Segmentation
from limbal.schemas.options import DEFAULT_PROFILE, MAX_PIXELS, METHOD_MODELS, Eye, Method, Profile
from limbal.schemas.parameters import ImageParameters
from limbal.schemas.quality import QualityLimits


class LoadedMethod(NamedTuple):
    segment_irises: SegmentIrises
    model_version: str


class LocatedIrises(NamedTuple):
    """The selected irises of one capture and their labels, ordered by `limbus.x`, before any quality assessment."""

    irises: list[IrisInstance]
    labels: list[EyeLabel]
    found_count: int
    mirrored: bool
    source: SourceImage
    decoded: DecodedImage
    timings_ms: dict[str, float]


@dataclass(eq=False)
class Pipeline:
    """Holds the models, for any number of captures and threads. A method's models load on its first use."""

    models_directory: Path
    quality_profile: Profile = DEFAULT_PROFILE
    quality_limits: QualityLimits | None = None
    max_pixels: int = MAX_PIXELS
    # Models that were already read and verified, by name.
    stored_models: Mapping[str, StoredModel] = field(default_factory=dict, repr=False)
    _methods: dict[Method, LoadedMethod] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Sessions cannot be pickled, so the copy loads its own."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)} | {"_methods": {}}

    @cached_property
    def weights_name(self) -> str:
        return read_weights_name(self.models_directory)

    @cached_property
    def verdict_model(self) -> VerdictModel:
        return VerdictModel(self.load_model("verdict").content)

    @cached_property
    def iris_encoder(self) -> IrisEncoder:
        return IrisEncoder(self.load_model("iris_code").content)

    @cached_property
    def _orientation_model(self) -> ModelSession:
        return ModelSession(self.load_model("orientation"))

    def load_model(self, name: str) -> StoredModel:
        return self.stored_models.get(name) or load_model(self.models_directory, name)

    def load_method(self, method: Method) -> LoadedMethod:
        if method not in self._methods:
            models = [self.load_model(name) for name in METHOD_MODELS[method]]
            self._methods[method] = LoadedMethod(
                import_module(f"limbal.methods.{method}").build_method(*map(ModelSession, models)),
                self._compute_model_version(models) if models else __version__,
            )
        return self._methods[method]

    def _compute_model_version(self, models: Sequence[StoredModel]) -> str:
        # An entry holds its file's hash, and settings that change a result too.
        entries = [model.entry for model in (*models, *map(self.load_model, ("orientation", "verdict")))]
        digest = hashlib.sha256(repr([(e.sha256, e.crop, e.verifier) for e in entries]).encode()).hexdigest()
        return f"{__version__}+{self.weights_name}.{digest[:12]}"

    def preload_models(self, methods: Iterable[Method]) -> None:
        """Open all that a segmentation by one of `methods` runs, so that the first is no slower than the others."""
        for method in methods:
            _ = self.load_method(method), self.verdict_model, self._orientation_model

    def segment_single(self, captures: Sequence[Capture], parameters: ImageParameters, eye: Eye | None) -> Segmentation:
        """The iris of `eye`, or else the most confident one, of a file that holds one matching capture."""
        return self.segment_capture(select_single_capture(captures, eye), parameters, eye, max_count=1)[0]

    def segment_file(
        self, captures: Sequence[Capture], parameters: ImageParameters, eye: Eye | None = None
    ) -> list[Segmentation]:
        """The iris of `eye`, or else every iris of every capture."""
        if eye:
            return [self.segment_single(captures, parameters, eye)]
        return [result for capture in captures for result in self.segment_capture(capture, parameters)]

    def segment_capture(
        self, capture: Capture, parameters: ImageParameters, eye: Eye | None = None, max_count: int | None = None
    ) -> list[Segmentation]:
        """`locate_irises`, with the quality verdict of each."""
        located = self.locate_irises(capture, parameters, eye, max_count)
        source, profile = located.source, parameters.profile or self.quality_profile
        results = []
        for iris, label in zip(located.irises, located.labels, strict=True):
            start_time = time.perf_counter()
            quality = assess_quality(
                self.verdict_model,
                source,
                iris,
                profile,
                self.quality_limits,
                is_masked=capture.image_type == MASKED,
                orientation_degrees=label.orientation_degrees,
            )
            results.append(
                Segmentation(
                    iris=iris,
                    method=parameters.method,
                    model_version=self.load_method(parameters.method).model_version,
                    eye=label.eye,
                    eye_source=label.source,
                    roll_degrees=label.roll_degrees,
                    orientation_degrees=label.orientation_degrees,
                    mirrored=located.mirrored,
                    other_irises=located.found_count - 1,
                    quality=quality,
                    capture=capture,
                    source=source,
                    bit_depth=located.decoded.bit_depth,
                    is_lossy=located.decoded.is_lossy,
                    timings_ms=located.timings_ms | {"quality": _measure_milliseconds(start_time)},
                )
            )
        return results

    def locate_irises(
        self,
        capture: Capture,
        parameters: ImageParameters,
        eye: Eye | None = None,
        max_count: int | None = None,
        *,
        needs_contours: bool = True,
    ) -> LocatedIrises:
        """The iris of `eye`, or else the `max_count` most confident irises.

        Args:
            needs_contours: if false, the eyelids and the pupil's outline may be empty.
        """
        method = self.load_method(parameters.method)
        start_time = time.perf_counter()
        source, decoded = self.decode_source(capture, parameters)
        timings_ms = {"decode": _measure_milliseconds(start_time)}
        start_time = time.perf_counter()
        mirrored = capture.mirrored if capture.horizontal_orientation else bool(parameters.mirrored)
        found = method.segment_irises(source, needs_contours)
        positions = self.assign_positions(found, source, mirrored)
        degrees, *other_degrees = {position.orientation_degrees for position in positions}
        if degrees and not other_degrees and METHOD_MODELS[parameters.method]:
            # The networks are most exact on an upright eye.
            source.quarter_turns = degrees // 90
            with suppress(NoIris):
                found = method.segment_irises(source, needs_contours)
                positions = self.assign_positions(found, source, mirrored)
        selected = select_irises(found, positions, capture.eye, eye)
        selected = sorted(selected[:max_count], key=lambda entry: entry[0].limbus.x)
        irises, labels = [iris for iris, _ in selected], [label for _, label in selected]
        for iris in irises:
            _clear_padding(iris, source.content_box)
        timings_ms["segment"] = _measure_milliseconds(start_time)
        return LocatedIrises(irises, labels, len(found), mirrored, source, decoded, timings_ms)

    def assign_positions(
        self, irises: Sequence[IrisInstance], source: SourceImage, mirrored: bool
    ) -> list[EyePosition]:
        logits = [predict_orientation_logits(self._orientation_model, source, iris.limbus) for iris in irises]
        return assign_eye_positions(irises, logits, source, mirrored)

    def decode_source(self, capture: Capture, parameters: ImageParameters) -> tuple[SourceImage, DecodedImage]:
        decoded = decode_capture(capture, self.max_pixels, parameters.bit_depth)
        return SourceImage(decoded.pixels, _compute_expected_limbus(capture, decoded.pixels.shape)), decoded


def _measure_milliseconds(start_time: float) -> float:
    return round(1000 * (time.perf_counter() - start_time), 3)


def _compute_expected_limbus(capture: Capture, shape: tuple[int, ...]) -> Circle | None:
    """A cropped record is centred on the iris. A wider one is mislabelled, and may hold two eyes."""
    height, width = shape[:2]
    if capture.image_type not in (CROPPED, MASKED) or width > 1.6 * height:
        return None
    return Circle((width - 1) / 2, (height - 1) / 2, width / CROP_WIDTH)


def _clear_padding(iris: IrisInstance, content_box: Box) -> None:
    for labels, extent, content in zip((iris.label_map, iris.label_map.T), iris.box, content_box, strict=True):
        if extent.start < content.start or extent.stop > content.stop:
            labels[: max(content.start - extent.start, 0)] = Layer.BACKGROUND
            labels[max(content.stop - extent.start, 0) :] = Layer.BACKGROUND
