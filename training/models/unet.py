"""The UNet that all networks share. Widths are multiples of 16, the block size of onnxruntime's convolutions."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TypeGuard, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

Widths = tuple[int, ...]
# About what the kernels have after training from scratch.
UNFOLDED_KERNEL_RMS = 0.06


class ExportableNetwork(nn.Module):
    """A network that can be exported to ONNX."""

    input_names: tuple[str, ...] = ("image",)
    output_names: tuple[str, ...]
    has_dynamic_size = False

    def is_quantized(self, node_name: str) -> bool:
        """Whether this ONNX node runs in INT8. The stem and the heads have few channels and are faster in float32."""
        return node_name.startswith("/unet/") and not node_name.startswith("/unet/stem/")


def build_conv_block(in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def fold_batch_norms(network: ExportableNetwork) -> ExportableNetwork:
    """Return a copy with each batch norm merged into its convolution, as the ONNX files store it."""
    network = copy.deepcopy(network).eval()
    for block in network.modules():
        if _is_conv_block(block):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var, arg-type]
    return network


@torch.no_grad()
def unfold_batch_norms(network: ExportableNetwork, weights: dict[str, Tensor], inputs: list[Tensor]) -> None:
    """Load the `weights` of a folded network, with batch norms whose statistics are those of the batch `inputs`.

    The function stays the same. Folded kernels differ in scale by a factor of 100, and no one learning rate suits them.
    """

    def split_block(bias: Tensor, block: nn.Sequential, arguments: tuple[Tensor]) -> None:
        convolution, batch_norm = cast(tuple[nn.Conv2d, nn.BatchNorm2d], tuple(block)[:2])
        scale = convolution.weight.square().mean((1, 2, 3)).sqrt().clamp(min=1e-8) / UNFOLDED_KERNEL_RMS
        convolution.weight /= scale[:, None, None, None]
        variance, mean = torch.var_mean(convolution(*arguments), (0, 2, 3))
        state = {"weight": scale * (variance + batch_norm.eps).sqrt(), "bias": bias + scale * mean}
        batch_norm.load_state_dict(state | {"running_mean": mean, "running_var": variance}, strict=False)

    fold_batch_norms(network).load_state_dict(weights)  # raises unless the weights fit
    network.eval().load_state_dict(weights, strict=False)
    hooks = [
        block.register_forward_pre_hook(partial(split_block, weights[f"{name}.0.bias"]))
        for name, block in network.named_modules()
        if _is_conv_block(block)
    ]
    network(*inputs)
    for hook in hooks:
        hook.remove()


def _is_conv_block(module: nn.Module) -> TypeGuard[nn.Sequential]:
    return isinstance(module, nn.Sequential) and len(module) == 3 and isinstance(module[1], nn.BatchNorm2d)


def upsample_2x(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


def upsample_2x_by_gather(features: Tensor) -> Tensor:
    """`upsample_2x` for a fixed input size. In INT8, onnxruntime runs this form five times as fast."""
    if not torch.onnx.is_in_onnx_export():
        return upsample_2x(features)
    _, channels, height, width = map(int, features.shape)
    indices = [row // 2 * width + column // 2 for row in range(2 * height) for column in range(2 * width)]
    pixels = features.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, torch.tensor(indices))
    return pixels.reshape(1, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


class UNet(nn.Module):
    """Each level halves the resolution. Skip connections are added, and the decoder stops at `output_level`.

    `bottleneck_widths` are the channel counts of each level where no skip connection is added.
    """

    def __init__(
        self,
        stem: nn.Sequential,
        widths: Widths,
        bottleneck_widths: Widths,
        output_level: int,
        upsample: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__()
        self.stem, self.upsample = stem, upsample
        self.down = nn.ModuleList(
            nn.Sequential(build_conv_block(previous, bottleneck, stride=2), build_conv_block(bottleneck, width))
            for previous, bottleneck, width in zip(widths, bottleneck_widths[1:], widths[1:], strict=False)
        )
        self.bottom = build_conv_block(widths[-1], widths[-1])
        skip_widths, output_widths = widths[output_level:-1][::-1], bottleneck_widths[output_level:-1][::-1]
        self.narrow = nn.ModuleList(
            nn.Conv2d(previous, width, 1)
            for previous, width in zip((widths[-1], *output_widths), skip_widths, strict=False)
        )
        self.up = nn.ModuleList(build_conv_block(*pair) for pair in zip(skip_widths, output_widths, strict=True))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the features of the stem, of the lowest level and of the decoder's last level."""
        skips = [self.stem(image)]
        for down in self.down:
            skips.append(down(skips[-1]))
        features = bottom = skips[-1] + self.bottom(skips[-1])
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=False):
            features = up(self.upsample(narrow(features)) + skip)
        return skips[0], bottom, features
