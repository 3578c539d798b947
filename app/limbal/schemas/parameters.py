"""The parameters of each operation, defined once for the service, the library, the client and the command line."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError, WithJsonSchema

from limbal.errors import InvalidParameter
from limbal.schemas.base import Model
from limbal.schemas.options import Compression, Extra, Eye, Eyes, Method, Profile, Standard

MAX_QUOTED_NAME_LENGTH = 64
SUBJECT_ID = re.compile(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")
MAX_PAGE_SIZE = 1000


def split_commas(value: object) -> object:
    """The items of "a, b" or ["a,b", "c"]."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        return value
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


def _parse_timestamp(value: object) -> datetime | None:
    """Only ISO 8601: pydantic's own parser would read 20270108 as a Unix time."""
    if value is None or isinstance(value, datetime):
        return value
    try:
        return datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("expected ISO 8601, such as 2027-01-08T10:30:00Z; in a URL, write + as %2B") from None


def _parse_subject_id(value: object) -> str:
    if not (isinstance(value, str) and SUBJECT_ID.fullmatch(value)):
        raise ValueError("expected 1 to 128 letters, digits, `.`, `_` or `-`, starting with a letter or a digit")
    return value


SubjectId = Annotated[
    str, BeforeValidator(_parse_subject_id), WithJsonSchema({"type": "string", "pattern": SUBJECT_ID.pattern})
]
CommaSeparated = BeforeValidator(split_commas)
ImageType = Annotated[Literal[3, 7], BeforeValidator(lambda value: int(value) if value in ("3", "7") else value)]


class ImageParameters(Model):
    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Method = "fast"
    """The segmentation method."""
    mirrored: bool | None = None
    """Whether the camera flips its image horizontally. Default: what a record states, else false."""
    profile: Profile | None = None
    """The quality profile. Default: the configured one, which is `recognition` unless changed."""
    bit_depth: int | None = Field(None, ge=8, le=16)
    """The significant bits of a 16-bit file that does not declare them."""


class EyeParameters(ImageParameters):
    eye: Eye | None = None
    """The subject's own eye. It selects from a two-eye record, a two-eye frame or a face, and labels a close-up."""


class IrisesParameters(ImageParameters):
    include: Annotated[tuple[Extra, ...], CommaSeparated] = ()
    """Extra outputs, comma-separated."""


class SegmentParameters(EyeParameters, IrisesParameters):
    pass


class CompareParameters(EyeParameters):
    pass


class RecordParameters(ImageParameters):
    type: ImageType | None = None
    """The image type: 3 (cropped; the default) or 7 (cropped and masked)."""
    standard: Standard | None = None
    """The record format. Default: 19794-6."""
    compression: Compression | None = None
    """The payload's encoding. Default: png."""
    max_bytes: PositiveInt | None = None
    """The largest size of a jp2-lossy record."""
    captured_at: Annotated[datetime | None, BeforeValidator(_parse_timestamp)] = None
    """ISO 8601. Default: the source record's time, else the time of the request."""
    destination_agency: str | None = None
    """Required for ansi-nist."""
    originating_agency: str | None = None
    """Required for ansi-nist."""
    transaction_type: str | None = None
    """For ansi-nist: 1 to 16 letters."""
    control_number: str | None = None
    """For ansi-nist: the transaction control number."""


class IsoParameters(RecordParameters, EyeParameters):
    pass


class EnrollParameters(RecordParameters, IrisesParameters):
    eyes: Eyes = "both"
    """The eyes that are required."""


class TrackParameters(Model):
    model_config = ImageParameters.model_config

    fps: float | None = Field(None, ge=1e-6, le=1e6)
    """The frames per second. It replaces the container's timestamps."""
    mirrored: bool | None = None
    """Whether the camera flips its image horizontally. Default: false."""
    bit_depth: int | None = Field(None, ge=8, le=16)
    """The significant bits of 16-bit frames that do not declare them."""


class AdditionParameters(EnrollParameters):
    subject_id: SubjectId
    """The id under which to store the subject."""


class IdentifyParameters(ImageParameters):
    subject_id: SubjectId | None = None
    """Compare only this subject."""


class PageParameters(Model):
    model_config = ConfigDict(frozen=True, extra="forbid")

    after: int = Field(0, ge=0, lt=2**31)
    """The `next` of the previous page."""
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    """The most subjects on the page."""


def check_subject_id(value: object) -> str:
    return parse_parameters(AdditionParameters, {"subject_id": value}).subject_id


def parse_parameters[T: Model](parameter_type: type[T], values: Mapping[str, object]) -> T:
    """Validate typed or text `values`. Raises `InvalidParameter`, which names each invalid or unknown parameter."""
    try:
        return parameter_type.model_validate(values)
    except ValidationError as invalid:
        unknown_message = f"Unknown parameter; the known ones are {', '.join(parameter_type.model_fields)}"
        causes = {
            str(error["loc"][0])[:MAX_QUOTED_NAME_LENGTH]: (
                unknown_message if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
            )
            for error in invalid.errors()[: len(parameter_type.model_fields)]
        }
        raise InvalidParameter(" ".join(f"`{name}`: {cause}." for name, cause in causes.items())) from None
