"""The losses of the detection and segmentation networks. Each returns its terms by name."""

import torch
from torch import Tensor
from torch.nn import functional

from limbal.inference.preprocessing import ANCHOR_RADIUS, DETECTOR_STRIDE
from training.augmentation.device import Transform
from training.data.samples import EyeState

# Visible eye, pupil, limbus; then lash, reflection.
REGION_WEIGHTS, OCCLUDER_WEIGHTS = (1.0, 1.3, 0.7), (0.35, 0.25)
# An image's region loss counts linearly below this value, and logarithmically above it.
LINEAR_REGION_LOSS, REGION_LOSS_WEIGHT = 0.02, 0.09
OBJECTNESS_WEIGHT, CONSISTENCY_WEIGHT = 0.12, 2.0
MISSED_OBJECT_WEIGHT, MIN_OBJECT_AREA = 0.08, 100
# The weight of one background cell. All positive cells of an eye together have a weight of 1.
BACKGROUND_CELL_WEIGHT = 0.15
IRIS_LOGIT_WEIGHT, CLOSED_LOGIT_WEIGHT = 0.5, 0.2


def compute_detection_losses(cells: Tensor, eyes: Tensor, has_closed_labels: Tensor) -> dict[str, Tensor]:
    """Return the losses, summed over the batch.

    Args:
        cells: (N, 4 or 5, H, W) network output.
        eyes: (N, E, 4) x, y and radius in input pixels, and the `EyeState`.
        has_closed_labels: (N,) 0 where an image may show closed eyes that `eyes` does not list.
    """
    x, y, radius, state = eyes[..., None, None].unbind(2)
    rows, columns = (
        (torch.arange(count, device=cells.device) + 0.5) * DETECTOR_STRIDE - 0.5 for count in cells.shape[2:]
    )
    dx, dy = x - columns, y - rows[:, None]
    # In units of the distance within which a cell is positive. A cell belongs only to its nearest eye.
    distance = torch.hypot(dx, dy) / (0.45 * radius).clamp(min=0.8 * DETECTOR_STRIDE) + 1e3 * (state == EyeState.ABSENT)
    is_nearest = distance == distance.amin(1, keepdim=True)
    is_positive, is_near = is_nearest & (distance < 1), is_nearest & (distance < 1.6)
    cell_weight = is_near / is_positive.sum((2, 3), keepdim=True).clamp(min=1)
    is_open, is_closed, is_ignored = state == EyeState.OPEN, state == EyeState.CLOSED, state == EyeState.IGNORED

    def compute_logit_loss(logits: Tensor, is_target: Tensor, is_unknown: Tensor) -> Tensor:
        # Cells just outside the positive ones are ambiguous. Those of an eye in another state are hard negatives.
        is_background = ~(is_near & (is_target | is_unknown)).any(1)
        weight = (cell_weight * (is_positive & ~is_unknown)).sum(1) + BACKGROUND_CELL_WEIGHT * is_background
        target = (is_positive & is_target).any(1).float()
        return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="none").sum((1, 2))

    _, predicted_dx, predicted_dy, predicted_log_radius = cells[:, :4, None].unbind(1)
    offset_error = (predicted_dx * ANCHOR_RADIUS - dx).abs() + (predicted_dy * ANCHOR_RADIUS - dy).abs()
    radius_error = (predicted_log_radius - (radius.clamp(min=0.1) / ANCHOR_RADIUS).log()).abs()
    # An ambiguous cell may still exceed the threshold at inference, so its circle is trained too.
    circle_weight = cell_weight * (0.15 + 0.85 * is_positive) * (is_open + 0.3 * is_closed)
    losses = {
        "iris": IRIS_LOGIT_WEIGHT * compute_logit_loss(cells[:, 0], is_open, is_ignored).sum(),
        "circle": (circle_weight * (offset_error / radius.clamp(min=4) + 1.5 * radius_error)).sum(),
    }
    if cells.shape[1] > 4:
        closed_loss = compute_logit_loss(cells[:, 4], is_closed, is_ignored | (state == EyeState.COVERED))
        losses["closed"] = CLOSED_LOGIT_WEIGHT * (closed_loss * has_closed_labels).sum()
    return losses


def compute_region_loss(logits: Tensor, target: Tensor, is_known: Tensor) -> Tensor:
    """Each image counts by its logarithm, so that hard views and coarse labels do not outweigh the others' errors.

    All arguments are (N, 3, H, W) float32.
    """
    image_losses = _sum_planes(_compute_entropy_and_dice(logits, target, is_known, (2, 3), 0.5), REGION_WEIGHTS)
    return REGION_LOSS_WEIGHT * torch.log1p(image_losses / LINEAR_REGION_LOSS).mean()


def compute_occluder_loss(logits: Tensor, target: Tensor, is_known: Tensor) -> Tensor:
    """Occluders are rare, so the loss is computed over the batch. All arguments are (N, 2, H, W) float32."""
    return _sum_planes(_compute_entropy_and_dice(logits, target, is_known, (0, 2, 3), 0.2), OCCLUDER_WEIGHTS)


def compute_missed_object_loss(logits: Tensor, is_painted: Tensor) -> Tensor:
    """Penalize a painted object that neither occluder plane marks. Each view counts alike, however thin its object.

    Args:
        logits: (N, 2, H, W) lash and reflection.
        is_painted: (N, H, W) float32.
    """
    losses = (functional.softplus(-logits.amax(1)) * is_painted).sum((1, 2))
    return MISSED_OBJECT_WEIGHT * (losses / (is_painted.sum((1, 2)) + MIN_OBJECT_AREA)).mean()


def compute_objectness_loss(logits: Tensor, has_iris: Tensor) -> Tensor:
    return OBJECTNESS_WEIGHT * functional.binary_cross_entropy_with_logits(logits, has_iris)


def compute_consistency_loss(logits: Tensor, transform: Transform, has_iris: Tensor) -> Tensor:
    """Penalize region logits that change when the crop is shifted, zoomed or mirrored.

    Args:
        logits: (2 N, 3, H, W). Rows i and N + i show the same view through their rows of `transform`.
        has_iris: (N,) float32.
    """
    first, second = logits.chunk(2)
    (first_scale, second_scale), (first_shift, second_shift) = transform.scale.chunk(2), transform.shift.chunk(2)
    first_to_second = Transform(first_scale / second_scale, (first_shift - second_shift) / second_scale)
    difference = first.sigmoid() - first_to_second.warp(second, *first.shape[2:]).sigmoid()
    return CONSISTENCY_WEIGHT * (difference.square().mean((2, 3)).sum(1) * has_iris).mean()


def _sum_planes(losses: Tensor, weights: tuple[float, ...]) -> Tensor:
    return torch.stack([weight * loss for weight, loss in zip(weights, losses.unbind(-1), strict=True)]).sum(0)


def _compute_entropy_and_dice(
    logits: Tensor, target: Tensor, is_known: Tensor, axes: tuple[int, ...], dice_weight: float
) -> Tensor:
    """Return the cross-entropy plus the Dice loss of the known pixels, reduced over `axes`."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, is_known, reduction="none").sum(axes)
    prediction, target = logits.sigmoid() * is_known, target * is_known
    dice = (2 * (prediction * target).sum(axes) + 20) / ((prediction * prediction + target * target).sum(axes) + 20)
    return entropy / is_known.sum(axes).clamp(min=1) + dice_weight * (1 - dice)
