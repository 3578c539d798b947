"""The detection network."""

import torch
from torch import Tensor, nn

from training.models.unet import ExportableNetwork, UNet, Widths, build_conv_block, upsample_2x


class DetectionNetwork(ExportableNetwork):
    """For each 8x8 cell: the iris logit, the offset (dx, dy) to the eye, its log radius and the closed-eye logit.

    With `output_channels=4` there is no closed-eye logit.
    """

    output_names = ("cells",)
    has_dynamic_size = True

    def __init__(self, widths: Widths, output_channels: int) -> None:
        super().__init__()
        self.unet = UNet(build_conv_block(1, widths[0], 5, 2), widths, widths, 2, upsample_2x)
        self.head = nn.Conv2d(widths[2], output_channels, 1)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        features = self.unet(image)[2]
        # bfloat16 is too coarse for the offsets of an iris with a radius of 2 pixels.
        with torch.autocast(image.device.type, enabled=False):
            return (self.head(features.float()),)
