"""Muon for the convolution kernels and AdamW for the other parameters, at one learning rate."""

import math
from itertools import filterfalse

import torch
from torch import Tensor, nn

MUON_MOMENTUM, MUON_WEIGHT_DECAY = 0.93, 0.03
NEWTON_SCHULZ_STEPS = 5


def enable_autocast(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 where the device has instructions for it."""
    is_supported = device.type == "cuda" or (
        device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=is_supported)


class ConvolutionMuon(torch.optim.Optimizer):
    """Orthogonalized momentum. `torch.optim.Muon` takes only matrices, and uses bfloat16 even where that is slow."""

    def __init__(self, kernels: list[Tensor]) -> None:
        super().__init__(kernels, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        decay = 1 - group["lr"] * MUON_WEIGHT_DECAY
        for kernel in group["params"]:
            if not (state := self.state[kernel]):
                state["momentum"] = torch.zeros_like(kernel)
            momentum = state["momentum"].lerp_(kernel.grad, 1 - MUON_MOMENTUM)
            update = _orthogonalize_rows(kernel.grad.lerp(momentum, MUON_MOMENTUM).flatten(1))
            # The factor gives the update the size of an AdamW step.
            factor = 0.2 * math.sqrt(max(update.shape))
            kernel.mul_(decay).sub_(update.view(kernel.shape), alpha=factor * group["lr"])


def _orthogonalize_rows(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration on the Gram matrix, which for a kernel is about a ninth of the size of `matrix`."""
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    identity = product = torch.eye(len(gram), device=gram.device)
    for step in range(NEWTON_SCHULZ_STEPS):
        factor = torch.addmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        product = factor @ product if step else factor
        if step < NEWTON_SCHULZ_STEPS - 1:
            gram = factor @ gram @ factor
    return product @ matrix


def build_optimizers(network: nn.Module) -> list[torch.optim.Optimizer]:
    def is_kernel(parameter: Tensor) -> bool:
        return parameter.ndim == 4 and min(parameter.shape[:2]) >= 8 and parameter.shape[2] > 1

    parameters = list(network.parameters())
    return [
        ConvolutionMuon(list(filter(is_kernel, parameters))),
        torch.optim.AdamW(list(filterfalse(is_kernel, parameters)), betas=(0.9, 0.99), fused=True),
    ]
