"""The orientation network."""

from itertools import pairwise

from torch import Tensor, nn

from limbal.inference.preprocessing import ORIENTATION_CROP
from training.models.unet import ExportableNetwork, Widths, build_conv_block

QUARTER_TURN_COUNT = 4


class OrientationNetwork(ExportableNetwork):
    """One logit for each clockwise quarter turn of an eye. Each convolution halves the resolution."""

    output_names = ("orientation",)

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        stem = build_conv_block(1, widths[0], 5, 2)
        self.features = nn.Sequential(stem, *(build_conv_block(*pair, stride=2) for pair in pairwise(widths)))
        self.head = nn.Linear(widths[-1] * (ORIENTATION_CROP.size >> len(widths)) ** 2, QUARTER_TURN_COUNT)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        return (self.head(self.features(image).flatten(1)),)

    def is_quantized(self, node_name: str) -> bool:
        return node_name.startswith("/features/") and not node_name.startswith("/features/features.0/")
