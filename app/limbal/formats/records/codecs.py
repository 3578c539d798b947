"""Selects the codec of a record by its signature. Imports no NumPy."""

import re
from importlib import import_module
from itertools import islice

from limbal.errors import TooLarge, UnreadableImage
from limbal.formats.capture import Capture
from limbal.schemas.options import MAX_RECORD_IMAGES

# Each group is named after its codec's module, which is imported on first use.
RECORD_SIGNATURE = re.compile(
    rb"(?P<iso19794>IIR\0)"
    rb"|(?P<iso39794>\x66(?:[\0-\x80]|\x81.|\x82..|\x83...|\x84....)\xa0)"
    rb"|(?P<ansi_nist>1\.0{1,8}1:)",
    re.DOTALL,
)


def read_record(data: bytes) -> list[Capture] | None:
    """The captures of a record, or None if `data` is no record."""
    if not (signature := RECORD_SIGNATURE.match(data)):
        return None
    codec = import_module(f"limbal.formats.records.{signature.lastgroup}")
    captures = list(islice(codec.read_record(data), MAX_RECORD_IMAGES + 1))
    if len(captures) > MAX_RECORD_IMAGES:
        raise TooLarge(f"The record holds more than {MAX_RECORD_IMAGES} images.")
    if not captures:
        raise UnreadableImage("The record holds no image of an iris.")
    return captures
