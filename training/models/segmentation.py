"""The segmentation network. It returns three kinds of logits.

`regions` (visible eye, whole pupil, whole limbus) have smooth contours, so they come at a quarter of the resolution.
`occluders` (lash, reflection) are thin and come at full resolution. `presence` is the objectness logit of an open eye.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.models.unet import ExportableNetwork, UNet, Widths, build_conv_block, upsample_2x_by_gather

PATCH_SIZE = 4
# In standard deviations. Without these bounds, one glint in a dark crop would take most of the INT8 input range.
MIN_INPUT, MAX_INPUT = -3.0, 5.0
# Lets the region logits become steep within a short schedule.
REGION_GAIN = 4


class PatchSegmentationNetwork(ExportableNetwork):
    """A UNet on 4x4 patches and, optionally, their chroma. No feature map is finer than a patch, which suits INT8."""

    output_names = ("regions", "occluders", "presence")

    def __init__(self, widths: Widths, bottleneck_widths: Widths, has_chroma: bool = True) -> None:
        super().__init__()
        self.input_names = ("image", "chroma") if has_chroma else ("image",)
        in_channels, occluder_channels = PATCH_SIZE**2 + 4 * has_chroma, 2 * PATCH_SIZE**2
        top_channels = bottleneck_widths[0]
        stem = nn.Sequential(build_conv_block(in_channels, top_channels), build_conv_block(top_channels, widths[0]))
        self.unet = UNet(stem, widths, bottleneck_widths, 0, upsample_2x_by_gather)
        self.regions = nn.Conv2d(top_channels, 3, 1)
        self.detail = nn.Conv2d(in_channels, occluder_channels, 1)
        self.context = nn.Conv2d(top_channels, occluder_channels, 1)
        self.occluders = nn.Conv2d(occluder_channels, occluder_channels, 1)
        self.presence = nn.Linear(widths[-1], 1)

    def forward(self, image: Tensor, chroma: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        # Chroma is repeated because onnxruntime's fast INT8 convolution needs a multiple of 4 channels.
        chroma_planes = [] if chroma is None else [chroma.permute(0, 2, 3, 1)] * 2
        patches = torch.cat([split_patches(image.clamp(MIN_INPUT, MAX_INPUT)), *chroma_planes], 3).permute(0, 3, 1, 2)
        _, bottom, top = self.unet(patches)
        occluders = self.occluders(functional.relu(self.detail(patches) + self.context(top)))
        return REGION_GAIN * self.regions(top), merge_patches(occluders), self.presence(bottom.mean((2, 3)))

    def is_quantized(self, node_name: str) -> bool:
        """The region head needs float32 to place a contour between pixels."""
        return not node_name.startswith(("/regions/", "/presence/", "/Mul"))


def split_patches(image: Tensor) -> Tensor:
    """Convert (N, 1, S, S) to (N, S / 4, S / 4, 16)."""
    side = int(image.shape[-1]) // PATCH_SIZE
    return image.reshape(-1, PATCH_SIZE, side, PATCH_SIZE).transpose(1, 2).reshape(-1, side, side, PATCH_SIZE**2)


def merge_patches(patches: Tensor) -> Tensor:
    """Convert (N, 16 C, S, S) to (N, C, 4 S, 4 S)."""
    _, channels, side, _ = map(int, patches.shape)
    plane_count, size = channels // PATCH_SIZE**2, side * PATCH_SIZE
    rows = patches.permute(0, 2, 3, 1).reshape(-1, side, plane_count * PATCH_SIZE, PATCH_SIZE).transpose(1, 2)
    return rows.reshape(-1, side, plane_count, PATCH_SIZE * size).transpose(1, 2).reshape(-1, plane_count, size, size)
