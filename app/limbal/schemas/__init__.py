"""The contract: options, parameters and JSON documents, shared by the service, the library and the client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from limbal.schemas.quality import QualityLimits

__all__ = ["QualityLimits"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line parses its arguments without pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'limbal.schemas' has no attribute {name!r}")
    return getattr(import_module("limbal.schemas.quality"), name)
