"""Iris segmentation: a library, a client and a REST service."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from limbal.errors import GalleryError, InputError, LimbalError, NoIris, QualityTooLow, ServiceError
from limbal.geometry import Circle, Ellipse, Eyelid, Eyelids

if TYPE_CHECKING:
    from limbal.client import Client
    from limbal.identification import Gallery
    from limbal.results import Layer, Segmentation
    from limbal.schemas.measurement import Measurement
    from limbal.segmenter import Segmenter, compare, enroll, irises, iso_record, segment, track

# onnxruntime reads this when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.7.0"
__all__ = [
    "Circle",
    "Client",
    "Ellipse",
    "Eyelid",
    "Eyelids",
    "Gallery",
    "GalleryError",
    "InputError",
    "Layer",
    "LimbalError",
    "Measurement",
    "NoIris",
    "QualityTooLow",
    "Segmentation",
    "Segmenter",
    "ServiceError",
    "compare",
    "enroll",
    "irises",
    "iso_record",
    "segment",
    "track",
]

# Loaded on first use, so that the client and the command line start without OpenCV or onnxruntime.
_LAZY_MODULES = {
    "Client": "client",
    "Gallery": "identification",
    "Layer": "results",
    "Measurement": "schemas.measurement",
    "Segmentation": "results",
    "Segmenter": "segmenter",
    "compare": "segmenter",
    "enroll": "segmenter",
    "irises": "segmenter",
    "iso_record": "segmenter",
    "segment": "segmenter",
    "track": "segmenter",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'limbal' has no attribute {name!r}")
    return getattr(import_module(f"limbal.{_LAZY_MODULES[name]}"), name)
