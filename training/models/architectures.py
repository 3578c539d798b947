"""Networks from their architecture: the JSON object that recipes, checkpoints and manifests record."""

from typing import Any

from limbal.errors import ConfigurationError
from training.models.detection import DetectionNetwork
from training.models.orientation import OrientationNetwork
from training.models.segmentation import PatchSegmentationNetwork
from training.models.unet import ExportableNetwork

# `name` selects the class, and the other keys are its arguments.
Architecture = dict[str, Any]

NETWORK_CLASSES: dict[str, type[ExportableNetwork]] = {
    "detection": DetectionNetwork,
    "orientation": OrientationNetwork,
    "patch_segmentation": PatchSegmentationNetwork,
}


def build_network(architecture: Architecture) -> ExportableNetwork:
    """Return a network with random weights."""
    arguments = dict(architecture)
    try:
        return NETWORK_CLASSES[arguments.pop("name")](**arguments)
    except (KeyError, TypeError) as error:
        raise ConfigurationError(f"The architecture {architecture} is invalid: {error!r}.") from None
