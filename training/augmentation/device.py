"""Cheap augmentation on the training device."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from limbal.inference.preprocessing import DEVIATION_FLOOR, MAX_CHROMA


@dataclass(frozen=True)
class Transform:
    """Maps output to source as `scale * point + shift`. Both are (N, 2) for x and y, where an image spans -1 to 1."""

    scale: Tensor
    shift: Tensor

    def warp(self, planes: Tensor, height: int, width: int, mode: str = "bilinear") -> Tensor:
        x, y = ((torch.arange(count, device=planes.device) * 2 + 1) / count - 1 for count in (width, height))
        points = torch.stack(torch.broadcast_tensors(x, y[:, None]), 2)
        grid = torch.addcmul(self.shift[:, None, None], self.scale[:, None, None], points)
        return functional.grid_sample(planes, grid, mode, padding_mode="border", align_corners=False)


def sample_uniform(like: Tensor, *shape: int) -> Tensor:
    """Return (N, *shape) values from -1 to 1, with the length and device of `like`."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def sample_transform(images: Tensor, scale: float, max_log_zoom: float, max_shift: float) -> Transform:
    """Return a random zoom, shift and horizontal mirror for each image. It shows about `scale` of each side."""
    zoom = scale * torch.exp(max_log_zoom * sample_uniform(images, 1))
    mirror = 1 - 2 * (sample_uniform(images, 1) < 0)
    return Transform(torch.cat([zoom * mirror, zoom], 1), max_shift * sample_uniform(images, 2))


def jitter_intensity(images: Tensor) -> Tensor:
    """Vary the gamma of (N, 1, H, W) grey levels, and for half of them the shading and noise too."""
    gamma, slope_x, slope_y, noise_sigma, selector = sample_uniform(images, 5, 1, 1, 1).unbind(1)
    x, y = (torch.linspace(-1, 1, count, device=images.device) for count in (images.shape[3], images.shape[2]))
    is_selected = selector > 0
    gain = 255 * (1 + 0.12 * is_selected * (slope_x * x + slope_y * y[:, None]))
    noise_sigma = 0.05 * images.std((2, 3), keepdim=True) * is_selected * noise_sigma.relu()
    adjusted = (images.clamp(0, 255) / 255) ** torch.exp(0.2 * gamma) * gain
    return torch.addcmul(adjusted, noise_sigma, torch.randn_like(images))


def standardize_batch(images: Tensor, chroma: Tensor | None = None) -> list[Tensor]:
    """Return a network's inputs, standardized as at inference."""
    deviation, mean = torch.std_mean(images, (2, 3), correction=0, keepdim=True)
    scale = 1 / (deviation + DEVIATION_FLOOR)
    inputs = [(images - mean) * scale]
    if chroma is not None:
        inputs.append(((chroma - chroma.mean((2, 3), keepdim=True)) * scale).clamp(-MAX_CHROMA, MAX_CHROMA))
    return [planes.contiguous(memory_format=torch.channels_last) for planes in inputs]
