"""The routes that take images. The dispatcher and the OpenAPI document both read this table."""

from dataclasses import dataclass

from limbal.schemas.comparison import Comparison
from limbal.schemas.enrollment import EnrollmentDocument
from limbal.schemas.parameters import (
    CompareParameters,
    EnrollParameters,
    EyeParameters,
    ImageParameters,
    IrisesParameters,
    IsoParameters,
    SegmentParameters,
)
from limbal.schemas.results import Irises, Result
from limbal.schemas.service import Batch
from limbal.workers.messages import ArtifactName, Operation

MEDIA_TYPES: dict[ArtifactName, str] = {
    "json": "application/json",
    "mask": "image/png",
    "overlay": "image/png",
    "record": "application/octet-stream",
}
ACCEPTABLE_HEADER, SCORE_HEADER = "Limbal-Quality-Acceptable", "Limbal-Quality-Score"


@dataclass(frozen=True, eq=False)
class ImageRoute:
    """`repeats_parts` allows any number of each part; otherwise the route takes exactly one of each."""

    path: str
    operation_id: str
    summary: str
    operation: Operation
    parameter_type: type[ImageParameters]
    artifact: ArtifactName = "json"
    document_type: type | None = None
    part_names: tuple[str, ...] = ("image",)
    repeats_parts: bool = False

    @property
    def takes_single_file(self) -> bool:
        """Whether the file may also be the raw body, or base64 in JSON."""
        return len(self.part_names) == 1 and not self.repeats_parts


IMAGE_ROUTES = (
    ImageRoute(
        "/v1/segment",
        "segment_iris",
        "The mask, circles, eyelids and quality verdict of one iris",
        "segment",
        SegmentParameters,
        document_type=Result,
    ),
    ImageRoute(
        "/v1/irises",
        "segment_irises",
        "A result for every iris, ordered by limbus.x",
        "irises",
        IrisesParameters,
        document_type=Irises,
    ),
    ImageRoute(
        "/v1/mask",
        "render_mask",
        "The mask of one iris: 255 on usable iris texture, 0 elsewhere",
        "segment",
        EyeParameters,
        artifact="mask",
    ),
    ImageRoute(
        "/v1/overlay",
        "render_overlay",
        "The image with the mask, circles and eyelids of every iris drawn",
        "irises",
        EyeParameters,
        artifact="overlay",
    ),
    ImageRoute(
        "/v1/iso",
        "build_record",
        "An ISO/IEC 19794-6, ISO/IEC 39794-6 or ANSI/NIST-ITL record of one or both eyes",
        "iso",
        IsoParameters,
        artifact="record",
    ),
    ImageRoute(
        "/v1/batch",
        "segment_batch",
        "A result or a problem for each image, in order",
        "batch",
        SegmentParameters,
        document_type=Batch,
        repeats_parts=True,
    ),
    ImageRoute(
        "/v1/compare",
        "compare_irises",
        "Whether two images show the same iris",
        "compare",
        CompareParameters,
        document_type=Comparison,
        part_names=("reference", "probe"),
    ),
    ImageRoute(
        "/v1/enroll",
        "enroll_eyes",
        "The best frame of each eye from a burst, with its record",
        "analyze_part",
        EnrollParameters,
        document_type=EnrollmentDocument,
        part_names=("left", "right", "image"),
        repeats_parts=True,
    ),
)
