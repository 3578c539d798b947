"""The routes that take images. The dispatcher, the OpenAPI document and the commands read this table."""

from dataclasses import dataclass
from typing import Any

from limbal.operations.base import Operation
from limbal.operations.batch import SegmentBatch
from limbal.operations.compare import CompareIrises
from limbal.operations.enroll import Enroll
from limbal.operations.identify import Identify
from limbal.operations.pictures import RenderMask, RenderOverlay
from limbal.operations.record import BuildRecord
from limbal.operations.segment import SegmentIris, SegmentIrises
from limbal.operations.subjects import AddSubject
from limbal.schemas.comparison import Comparison
from limbal.schemas.enrollment import EnrollmentDocument
from limbal.schemas.gallery import AdditionDocument, Identification
from limbal.schemas.parameters import (
    AdditionParameters,
    CompareParameters,
    EnrollParameters,
    EyeParameters,
    IdentifyParameters,
    ImageParameters,
    IrisesParameters,
    IsoParameters,
    SegmentParameters,
)
from limbal.schemas.results import Irises, Result
from limbal.schemas.service import Batch

JSON_MEDIA_TYPE, PNG_MEDIA_TYPE, RECORD_MEDIA_TYPE = "application/json", "image/png", "application/octet-stream"
SUBJECT_PREFIX = "/v1/subjects/"
SUBJECT_PATH = SUBJECT_PREFIX + "{subject_id}"


@dataclass(frozen=True, eq=False)
class ImageRoute:
    """`repeats_parts` allows any number of each part; otherwise the route takes exactly one of each."""

    path: str
    operation_id: str
    summary: str
    operation_type: type[Operation[Any, Any]]
    parameter_type: type[ImageParameters]
    media_type: str = JSON_MEDIA_TYPE
    document_type: type | None = None
    part_names: tuple[str, ...] = ("image",)
    repeats_parts: bool = False
    uses_gallery: bool = False

    @property
    def takes_single_file(self) -> bool:
        """Whether the file may also be the raw body, or base64 in JSON."""
        return len(self.part_names) == 1 and not self.repeats_parts


IMAGE_ROUTES = (
    ImageRoute(
        "/v1/segment",
        "segment_iris",
        "The mask, circles, eyelids and quality verdict of one iris",
        SegmentIris,
        SegmentParameters,
        document_type=Result,
    ),
    ImageRoute(
        "/v1/irises",
        "segment_irises",
        "A result for every iris, ordered by limbus.x",
        SegmentIrises,
        IrisesParameters,
        document_type=Irises,
    ),
    ImageRoute(
        "/v1/mask",
        "render_mask",
        "The mask of one iris: 255 on usable iris texture, 0 elsewhere",
        RenderMask,
        EyeParameters,
        media_type=PNG_MEDIA_TYPE,
    ),
    ImageRoute(
        "/v1/overlay",
        "render_overlay",
        "The image with the mask, circles and eyelids of every iris drawn",
        RenderOverlay,
        EyeParameters,
        media_type=PNG_MEDIA_TYPE,
    ),
    ImageRoute(
        "/v1/iso",
        "build_record",
        "An ISO/IEC 19794-6, ISO/IEC 39794-6 or ANSI/NIST-ITL record of one or both eyes",
        BuildRecord,
        IsoParameters,
        media_type=RECORD_MEDIA_TYPE,
    ),
    ImageRoute(
        "/v1/batch",
        "segment_batch",
        "A result or a problem for each image, in order",
        SegmentBatch,
        SegmentParameters,
        document_type=Batch,
        repeats_parts=True,
    ),
    ImageRoute(
        "/v1/compare",
        "compare_irises",
        "Whether two images show the same iris",
        CompareIrises,
        CompareParameters,
        document_type=Comparison,
        part_names=("reference", "probe"),
    ),
    ImageRoute(
        "/v1/enroll",
        "enroll_eyes",
        "The best frame of each eye from a burst, with its record",
        Enroll,
        EnrollParameters,
        document_type=EnrollmentDocument,
        part_names=("left", "right", "image"),
        repeats_parts=True,
    ),
    ImageRoute(
        SUBJECT_PATH,
        "add_subject",
        "An enrollment, stored in the gallery if it is accepted and no stored subject matches",
        AddSubject,
        AdditionParameters,
        document_type=AdditionDocument,
        part_names=("left", "right", "image"),
        repeats_parts=True,
        uses_gallery=True,
    ),
    ImageRoute(
        "/v1/identify",
        "identify_subject",
        "The subjects of the gallery that match",
        Identify,
        IdentifyParameters,
        document_type=Identification,
        part_names=("left", "right", "image"),
        repeats_parts=True,
        uses_gallery=True,
    ),
)
