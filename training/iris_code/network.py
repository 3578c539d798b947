"""The encoder: linear filters on the standardized sheet, and a small network that corrects and weights them."""

import io
import math
import warnings

import onnx
import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from torch import Tensor, nn

from limbal.recognition.sheets import RAY_COUNT, RING_COUNT
from limbal.recognition.template import Calibration

FILTER_SIZE = 9, 15  # rings, rays
RAY_STRIDE = 2
FIRST_KERNEL_SIZE, HIDDEN_DILATIONS = (5, 9), (2, 3)  # the dilations are along a ring
# In rays: the radius of the network's receptive field, by which the sheet wraps around.
ANGULAR_PADDING = FIRST_KERNEL_SIZE[1] // 2 + RAY_STRIDE * (sum(HIDDEN_DILATIONS) + 1)
# Wavelength and deviation along a ring, in rays; deviation of the even kernel, and wavelength and deviation of the
# odd one, along a ray, in rings. Each row gives four Gabor filters.
GABOR_SCALES = (8, 1.9, 0.8, 5, 1.25), (14, 3.3, 1.2, 8, 2.0)
# In deviations of a channel. A response nearer to zero has an unreliable sign, and is masked.
DEAD_ZONE = 0.3


class Architecture(BaseModel):
    """`hidden_widths` is empty for the filters alone."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    channel_count: PositiveInt = Field(le=4 * len(GABOR_SCALES))
    ring_stride: PositiveInt = Field(le=4)
    hidden_widths: tuple[()] | tuple[PositiveInt, PositiveInt, PositiveInt] = ()


def build_gabor_filters() -> Tensor:
    """(4 len(GABOR_SCALES), 1, *FILTER_SIZE), each of unit norm, and of zero mean along a ring."""
    rings, rays = (torch.arange(size) - size // 2 for size in FILTER_SIZE)
    filters = []
    for wavelength, deviation, even_deviation, odd_wavelength, odd_deviation in GABOR_SCALES:
        envelope = torch.exp(-((rays / deviation) ** 2) / 2)
        angular = envelope * torch.exp(2j * math.pi * rays / wavelength)
        angular -= envelope * angular.sum() / envelope.sum()
        even = torch.exp(-((rings / even_deviation) ** 2) / 2)
        odd = torch.exp(-((rings / odd_deviation) ** 2) / 2) * torch.sin(2 * math.pi * rings / odd_wavelength)
        filters += [torch.outer(radial, part) for part in (angular.real, angular.imag) for radial in (even, odd)]
    return torch.stack([kernel / kernel.norm() for kernel in filters])[:, None]


class CorrectionNetwork(nn.Module):
    """Returns a term to add to each filter's response, and the logit of a weight for the sum.

    A low weight masks a bit. The network learns to mask eyelashes that the segmenter left in, and rings that hold
    mostly noise.
    """

    def __init__(self, architecture: Architecture, stride: tuple[int, int]) -> None:
        super().__init__()
        widths = list(architecture.hidden_widths)
        self.first = nn.Conv2d(3, widths[0], FIRST_KERNEL_SIZE, stride, bias=False)
        self.ring_biases = nn.Parameter(torch.zeros(widths[0], len(range(1, RING_COUNT, stride[0])), 1))
        layers: list[nn.Module] = [nn.ReLU()]
        for input_width, width, dilation in zip(widths[:-1], widths[1:], HIDDEN_DILATIONS, strict=True):
            layers += [nn.Conv2d(input_width, width, 3, padding=(1, 0), dilation=(1, dilation)), nn.ReLU()]
        output = nn.Conv2d(widths[-1], 2 * architecture.channel_count, (1, 3), bias=False)
        nn.init.zeros_(output.weight)
        self.rest = nn.Sequential(*layers, output)

    def forward(self, planes: Tensor) -> Tensor:
        return self.rest(self.first(planes.contiguous(memory_format=torch.channels_last)) + self.ring_biases)


class IrisCodeNetwork(nn.Module):
    """Maps (N, 3, RING_COUNT, RAY_COUNT) standardized sheets to (N, channels, rings, angles) responses.

    A response's unit is the dead zone: one between -1 and 1 is masked. It starts as Gabor filters.
    """

    deviations: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.stride = architecture.ring_stride, RAY_STRIDE
        self.filters = nn.Conv2d(1, architecture.channel_count, FILTER_SIZE, self.stride, bias=False)
        self.filters.weight.data = build_gabor_filters()[: architecture.channel_count]
        self.correction = CorrectionNetwork(architecture, self.stride) if architecture.hidden_widths else None
        self.register_buffer("deviations", torch.zeros(architecture.channel_count, 1, 1))

    def forward(self, sheets: Tensor) -> Tensor:
        texture, mask, contrast = sheets.split(1, 1)
        responses = self.filters(_pad_planes(texture, FILTER_SIZE[0], FILTER_SIZE[1] // 2))
        if self.correction:
            # Relative to the sheet's mean, so that a sensor's gamma has no effect.
            contrast = contrast.log() * mask
            contrast = contrast - mask * (contrast.sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1))
            planes = _pad_planes(torch.cat([texture, mask, contrast], 1), FIRST_KERNEL_SIZE[0], ANGULAR_PADDING)
            terms, weight_logits = self.correction(planes).split(self.filters.out_channels, 1)
            responses = (responses + terms) * weight_logits.sigmoid()
        mask = mask[:, :, 1 :: self.stride[0], :: self.stride[1]]
        responses = responses * mask
        if not self.training:
            return responses / (DEAD_ZONE * self.deviations)
        deviations = (responses.square().sum((0, 2, 3)) / mask.sum().clamp(min=1) + 1e-8).sqrt()[:, None, None]
        self.deviations.lerp_(deviations.detach(), 0.1 if self.deviations.any() else 1)
        return responses / (DEAD_ZONE * deviations)


def _pad_planes(planes: Tensor, kernel_height: int, ray_count: int) -> Tensor:
    """The first output is centred on ring 1, because the pupil's edge masks much of ring 0."""
    wrapped = torch.cat([planes[..., -ray_count:], planes, planes[..., :ray_count]], 3)
    return nn.functional.pad(wrapped, (0, 0, kernel_height // 2 - 1, kernel_height // 2))


def export_network(network: IrisCodeNetwork, calibration: Calibration) -> bytes:
    """The ONNX model, with `calibration` in its metadata."""
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.ones(1, 3, RING_COUNT, RAY_COUNT),),
            content,  # type: ignore[arg-type]
            input_names=["sheet"],
            output_names=["responses"],
            dynamo=False,
        )
    model = onnx.load_from_string(content.getvalue())
    onnx.helper.set_model_props(model, {name: str(value) for name, value in calibration._asdict().items()})
    return model.SerializeToString()
