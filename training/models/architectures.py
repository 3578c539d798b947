"""Networks from their architecture: the JSON object that recipes, checkpoints and manifests record."""

from typing import Any

from limbal.errors import ConfigurationError
from training.models.detection import DetectionNetwork
from training.models.segmentation import GreySegmentationNetwork, PatchSegmentationNetwork
from training.models.unet import ExportableNetwork

# `name` selects the class, and the other keys are its arguments.
Architecture = dict[str, Any]

NETWORK_CLASSES: dict[str, type[ExportableNetwork]] = {
    "detection": DetectionNetwork,
    "grey_segmentation": GreySegmentationNetwork,
    "patch_segmentation": PatchSegmentationNetwork,
}

_HYBRID_0_4_1: list[Architecture] = [
    {"name": "grey_segmentation", "widths": [16, 32, 64, 96, 128]},  # the released files
    {"name": "grey_segmentation", "widths": [16, 32, 80, 128, 160]},  # the trainer's output
]
# A manifest of release 0.4.1 records no architecture: each of its models has one of these.
ARCHITECTURES_0_4_1: dict[str, list[Architecture]] = {
    "locator": [{"name": "detection", "widths": [16, 32, 48, 64, 80], "output_channels": 4}],
    "segmenter": [{"name": "patch_segmentation", "widths": [32, 80, 128, 160], "bottleneck_widths": [32, 48, 80, 96]}],
    "hybrid_mask": _HYBRID_0_4_1,
    "hybrid_enlarged": _HYBRID_0_4_1,
}


def build_network(architecture: Architecture) -> ExportableNetwork:
    """Return a network with random weights."""
    arguments = dict(architecture)
    try:
        return NETWORK_CLASSES[arguments.pop("name")](**arguments)
    except (KeyError, TypeError) as error:
        raise ConfigurationError(f"The architecture {architecture} is invalid: {error!r}.") from None
