"""The library's interface. Its parameters are those of the HTTP API, which `limbal.schemas.parameters` defines."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, Concatenate

from limbal.enrollment.values import Enrollment
from limbal.errors import InvalidParameter, LimbalError
from limbal.formats.sources import Source, Sources, iterate_parts, read_source
from limbal.operations.base import Context, Operation
from limbal.operations.compare import CompareIrises
from limbal.operations.enroll import Enroll
from limbal.operations.local import run_locally
from limbal.operations.record import BuildRecord
from limbal.operations.segment import SegmentIris, SegmentIrises
from limbal.pipeline import Pipeline
from limbal.results import Segmentation
from limbal.schemas.comparison import Comparison
from limbal.schemas.measurement import Measurement
from limbal.schemas.options import (
    MAX_PIXELS,
    Eye,
    Method,
    Profile,
    WeightSet,
)
from limbal.schemas.parameters import (
    CompareParameters,
    EnrollParameters,
    EyeParameters,
    ImageParameters,
    IsoParameters,
    TrackParameters,
    parse_parameters,
)
from limbal.schemas.quality import QualityLimits
from limbal.schemas.records import RecordBytes
from limbal.settings import load_library_settings

if TYPE_CHECKING:
    from limbal.formats.sequences import Recording


class Segmenter:
    """Holds the models, for any number of images and threads. It can be pickled.

    Args:
        models_dir: default `LIMBAL_MODELS_DIR`, else the bundled weights.
        weights: the bundled set; default `LIMBAL_WEIGHTS`. It takes precedence over `LIMBAL_MODELS_DIR`.
        quality_profile: the default `profile`; default `LIMBAL_QUALITY_PROFILE`.
        quality_limits: overrides the profile's limits with those that it sets.
    """

    def __init__(
        self,
        models_dir: str | os.PathLike[str] | None = None,
        *,
        weights: WeightSet | None = None,
        quality_profile: Profile | None = None,
        quality_limits: QualityLimits | None = None,
        max_pixels: int = MAX_PIXELS,
    ) -> None:
        settings = load_library_settings(
            models_dir=models_dir or None, weights=weights, quality_profile=quality_profile
        )
        self.pipeline = Pipeline(settings.models_dir, settings.quality_profile, quality_limits, max_pixels)

    def load(self, methods: Iterable[Method]) -> None:
        """Load and verify the models of `methods` now, instead of on first use."""
        self.pipeline.preload_models(parse_parameters(ImageParameters, {"method": name}).method for name in methods)

    def segment(
        self, image: Source, method: Method = "fast", *, eye: Eye | None = None, **options: Any
    ) -> Segmentation:
        """The iris of `eye`, or else the most confident one. `options` are `mirrored`, `profile` and `bit_depth`.

        Raises `NoIris` if that eye shows no iris, and an `InputError` if the image cannot be read.
        """
        parameters = parse_parameters(EyeParameters, {"method": method, "eye": eye, **options})
        return self.run_operation(SegmentIris(parameters), [("image", image)])

    def irises(self, image: Source, method: Method = "fast", **options: Any) -> list[Segmentation]:
        """Every iris, ordered by `limbus.x`. `options` and errors are those of `segment`."""
        parameters = parse_parameters(ImageParameters, {"method": method, **options})
        return self.run_operation(SegmentIrises(parameters), [("image", image)])

    def iso_record(self, image: Source, type: int | None = None, **options: Any) -> RecordBytes:
        """A record of the iris of `eye`, or else of every eye shown. `options` are those of `IsoParameters`.

        Raises what `segment` does, and `QualityTooLow` if the capture fails a `mosip-*` profile.
        """
        parameters = parse_parameters(IsoParameters, {"type": type, **options})
        return self.run_operation(BuildRecord(parameters), [("image", image)]).record

    def compare(self, reference: Source, probe: Source, method: Method = "fast", **options: Any) -> Comparison:
        """Whether two images show the same iris. `options` and errors are those of `segment`; two eyes need `eye`."""
        parameters = parse_parameters(CompareParameters, {"method": method, **options})
        return self.run_operation(CompareIrises(parameters), [("reference", reference), ("probe", probe)]).comparison

    def enroll(self, *, left: Sources = (), right: Sources = (), images: Sources = (), **options: Any) -> Enrollment:
        """The best frame and a record of each eye. `options` are those of `EnrollParameters`.

        Each argument is an image or a list of them; `images` holds two-eye frames. Frames are numbered in this order.
        """
        operation = Enroll(parse_parameters(EnrollParameters, options))
        return self.run_operation(operation, iterate_parts(left=left, right=right, image=images))

    def track(self, source: Recording, *, workers: int = 1, **options: Any) -> Iterator[Measurement]:
        """The rows of each frame of a video, a multi-frame image, a directory or an iterable of images, lazily.

        `options` are `fps`, `mirrored` and `bit_depth`. With more `workers`, a long input is read ahead and tracked in
        that many processes. A truncated or corrupt input raises `UnreadableImage` after its last row.
        """
        from limbal.formats.sequences import open_recording
        from limbal.tracking.following import EyeFollower
        from limbal.tracking.run import track_frames

        if not isinstance(workers, int) or workers < 1:
            raise InvalidParameter(f"`workers` must be a positive integer, not {workers!r}.")
        follower = EyeFollower(self.pipeline, parse_parameters(TrackParameters, options))
        frames = open_recording(source, self.pipeline.max_pixels, workers).frames
        return (row for tracked in track_frames(follower, frames, workers) for row, _ in tracked.rows)

    def run_operation[R](self, operation: Operation[Any, R], sources: Iterable[tuple[str, Source]]) -> R:
        """The value of `operation` on the named images."""
        parts = [(name, read_source(source)) for name, source in sources]
        return run_locally(Context(self.pipeline, LimbalError), operation, parts).get_value()


@cache
def _get_default_segmenter() -> Segmenter:
    return Segmenter()


def _bind_to_default[**P, R](operation: Callable[Concatenate[Segmenter, P], R]) -> Callable[P, R]:
    """A module-level function that runs `operation` on one shared `Segmenter` with the default settings."""

    def run_operation(*args: P.args, **kwargs: P.kwargs) -> R:
        return operation(_get_default_segmenter(), *args, **kwargs)

    # The qualified name lets pickle find the function, as `multiprocessing.Pool.map` needs.
    run_operation.__name__ = run_operation.__qualname__ = operation.__name__
    run_operation.__doc__ = operation.__doc__
    return run_operation


segment = _bind_to_default(Segmenter.segment)
irises = _bind_to_default(Segmenter.irises)
iso_record = _bind_to_default(Segmenter.iso_record)
compare = _bind_to_default(Segmenter.compare)
enroll = _bind_to_default(Segmenter.enroll)
track = _bind_to_default(Segmenter.track)
