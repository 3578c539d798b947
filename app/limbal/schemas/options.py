"""The names and default limits that every interface shares. Imports only the standard library."""

from typing import Literal, get_args

Method = Literal["fast", "hybrid", "unsupervised"]
Extra = Literal["layers", "overlay", "polar", "contours", "stages", "image"]
Eye = Literal["left", "right"]
Eyes = Literal["both", "left", "right"]
EyeSource = Literal["record", "position", "request"]
NoIrisReason = Literal["eye_closed", "too_small", "not_found"]
Profile = Literal["recognition", "iso", "mosip-registration", "mosip-authentication"]
Standard = Literal["19794-6", "39794-6", "ansi-nist"]
Compression = Literal["png", "jp2-lossless", "jp2-lossy"]
WeightSet = Literal["open", "research"]

# The models that each method loads, in the order in which `limbal.methods.<method>.build_method` takes them.
METHOD_MODELS: dict[Method, tuple[str, ...]] = {
    "fast": ("locator", "segmenter"),
    "hybrid": ("locator", "hybrid_mask", "hybrid_enlarged"),
    "unsupervised": (),
}
# The models that serve every method.
SHARED_MODELS: tuple[str, ...] = ("iris_code", "orientation", "verdict")
METHODS = tuple(METHOD_MODELS)
EYES: tuple[Eye, ...] = get_args(Eye)
WEIGHT_SETS: tuple[WeightSet, ...] = get_args(WeightSet)
PROFILES: tuple[Profile, ...] = get_args(Profile)
DEFAULT_PROFILE: Profile = "recognition"
DEFAULT_WEIGHTS: WeightSet = "research"
FRAME_COUNT_HEADER = "Limbal-Frame-Count"
LABEL_KINDS = ("ring", "usable", "classes", "pupil", "none")
FORMATS = (
    *("PNG", "JPEG", "BMP", "TIFF", "JPEG 2000", "WebP", "PGM/PPM", "HEIC", "AVIF"),
    *("ISO/IEC 19794-6", "ISO/IEC 39794-6", "ANSI/NIST-ITL Type-17"),
)
# The suffixes by which images are selected in a directory.
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pnm"),
    *(".jp2", ".j2k", ".j2c", ".jpx", ".heic", ".heif", ".hif", ".avif"),
    *(".iso", ".iir", ".der", ".an2", ".eft", ".nist"),
)

MAX_PIXELS = 64_000_000
MAX_SIDE = 32_000  # OpenCV resamples with 16-bit coordinates
MAX_RECORD_IMAGES = 16
MAX_IRIS_COUNT = 32  # in one image
