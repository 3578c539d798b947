"""The JSON of the HTTP contract, shared by the service and the client."""

from limbal.schemas.quality import QualityLimits

__all__ = ["QualityLimits"]
