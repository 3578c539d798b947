"""What each model is trained on: its batches, its losses and its validation metrics."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from limbal.imaging.sampling import CropSpec
from limbal.inference.manifest import DEFAULT_CROPS
from limbal.inference.preprocessing import (
    ANCHOR_RADIUS,
    DETECTOR_STRIDE,
    ORIENTATION_CROP,
)
from training import losses
from training.augmentation.crops import create_crop_view, sample_crop
from training.augmentation.device import Transform, jitter_intensity, sample_transform, standardize_batch
from training.augmentation.frames import create_frame
from training.augmentation.orientation import create_orientation_view
from training.augmentation.sensor import convert_to_uint8, generate_chroma
from training.data.sampler import DatasetSampler
from training.data.samples import PAINTED, UNKNOWN_SHIFT, EyeState
from training.models.orientation import QUARTER_TURN_COUNT
from training.models.segmentation import PATCH_SIZE
from training.models.unet import ExportableNetwork
from training.optimizer import enable_autocast
from training.recipes.schema import Stage
from training.synthetic.fields import Rng

# A batch has one group for each view shape. A group's tensors share their first axis.
Group = dict[str, Tensor]
Batch = list[Group]

# The (height, width) of the detection network's training views, and the fraction of a batch that has each.
# A close-up is detected on the first, which is also cheap.
FRAME_SHAPES = {(64, 64): 0.58, (32, 64): 0.04, (64, 128): 0.08, (128, 128): 0.26, (256, 256): 0.04}
MAX_EYES_PER_FRAME = 8
NEGATIVE_FRACTION = 0.2
# A view that is resampled on the device is this much wider than the network's input, which leaves a margin for shifts.
CROP_MARGIN = 1.075
# In radians: the width of the transition between the labels of two neighbouring quarter turns.
ORIENTATION_LABEL_WIDTH = 0.06


@dataclass(frozen=True)
class StepOutput:
    """Scalars by name. The sum of `losses` is minimized."""

    losses: dict[str, Tensor]
    metrics: dict[str, Tensor]


class DetectionTask:
    def generate_batch(self, rng: Rng, sampler: DatasetSampler, batch_size: int) -> Batch:
        return [
            _stack_rows([self._generate_row(rng, sampler, shape) for _ in range(max(round(batch_size * fraction), 2))])
            for shape, fraction in FRAME_SHAPES.items()
        ]

    def generate_inputs(self, rng: Rng, sampler: DatasetSampler) -> list[Tensor]:
        """Return the inputs for one view, as inference would pass them."""
        size = int(rng.choice([64, 128, 256]))
        return standardize_batch(torch.from_numpy(create_frame(rng, sampler, (size, size)).image)[None, None].float())

    def run_step(self, network: ExportableNetwork, batch: Batch, *, has_metrics: bool = False) -> StepOutput:
        group_losses, group_counts = [], []
        for group in batch:
            images, eyes = self._augment_group(group)
            (cells,) = _run_network(network, standardize_batch(images))
            group_losses.append(losses.compute_detection_losses(cells, eyes, group["has_closed_labels"]))
            if has_metrics:
                group_counts.append(self._count_detections(cells, eyes))
        view_count = sum(len(group["image"]) for group in batch)
        mean_losses = {
            name: torch.stack([terms[name] for terms in group_losses]).sum() / view_count for name in group_losses[0]
        }
        if not has_metrics:
            return StepOutput(mean_losses, {})
        found_count, iris_count, false_count = torch.stack(group_counts).sum(0)
        metrics = {"recall": found_count / iris_count.clamp(min=1), "false_positive_rate": false_count / view_count}
        return StepOutput(mean_losses, metrics)

    def _generate_row(self, rng: Rng, sampler: DatasetSampler, shape: tuple[int, int]) -> dict[str, np.ndarray]:
        frame = create_frame(rng, sampler, shape)
        eyes = np.zeros((MAX_EYES_PER_FRAME, 4), np.float32)
        for row, eye in zip(eyes, frame.eyes, strict=False):
            row[:] = eye.limbus.x, eye.limbus.y, eye.limbus.r, eye.state
        has_closed_labels = np.array(frame.has_closed_labels, np.float32)
        return {"image": frame.image[None], "eyes": eyes, "has_closed_labels": has_closed_labels}

    def _augment_group(self, group: Group) -> tuple[Tensor, Tensor]:
        height, width = group["image"].shape[2:]
        transform = sample_transform(group["image"], 1, 0.06, DETECTOR_STRIDE / width)
        images = jitter_intensity(transform.warp(group["image"].float(), height, width, "bicubic"))
        *centre, radius, state = group["eyes"].unbind(2)
        for axis, size in enumerate((width, height)):
            normalized = ((2 * centre[axis] + 1) / size - 1 - transform.shift[:, axis, None]) / transform.scale[
                :, axis, None
            ]
            centre[axis] = ((normalized + 1) * size - 1) / 2
        return images, torch.stack([*centre, radius / transform.scale[:, 1:], state], 2)

    def _count_detections(self, cells: Tensor, eyes: Tensor) -> Tensor:
        """Count the irises that a positive cell points to, all irises, and the views with a false positive cell."""
        logit, dx, dy = cells[:, :3, None].unbind(1)
        rows, columns = ((torch.arange(count).to(cells) + 0.5) * DETECTOR_STRIDE - 0.5 for count in cells.shape[2:])
        x, y, radius, state = eyes[..., None, None].unbind(2)
        error = torch.hypot(columns + dx * ANCHOR_RADIUS - x, rows[:, None] + dy * ANCHOR_RADIUS - y)
        is_match, is_open = (logit > 0) & (error < radius.clamp(min=2)), state == EyeState.OPEN
        is_explained = (is_match & (is_open | (state == EyeState.IGNORED))).any(1, keepdim=True)
        found_count = (is_match & is_open).flatten(2).any(2).sum()
        return torch.stack([found_count, is_open.sum(), ((logit > 0) & ~is_explained).flatten(1).any(1).sum()])


@dataclass(frozen=True)
class SegmentationTask:
    """Views are generated at the scale of `stored_crop`. If `crop` is larger, a step enlarges a part of each to it.

    With `is_paired` a step shows each view twice, through different transforms, for the consistency loss.
    """

    crop: CropSpec
    stored_crop: CropSpec
    has_chroma: bool
    is_paired: bool = False

    @property
    def is_resampled(self) -> bool:
        return self.is_paired or self.crop != self.stored_crop

    def generate_batch(self, rng: Rng, sampler: DatasetSampler, batch_size: int) -> Batch:
        return [_stack_rows([self._generate_row(rng, sampler) for _ in range(batch_size)])]

    def generate_inputs(self, rng: Rng, sampler: DatasetSampler) -> list[Tensor]:
        """Return the inputs for one view, as inference would pass them."""
        (group,) = self.generate_batch(rng, sampler, 1)
        transform = Transform(torch.full((1, 2), 1 / CROP_MARGIN), torch.zeros(1, 2))
        return self._compute_inputs(group, transform if self.is_resampled else None, self.crop.size)

    def run_step(self, network: ExportableNetwork, batch: Batch, *, has_metrics: bool = False) -> StepOutput:
        group = {name: torch.cat([tensor] * (1 + self.is_paired)) for name, tensor in batch[0].items()}
        size, has_iris = self.stored_crop.size, group["has_iris"]
        scale = size / self.crop.size / CROP_MARGIN
        transform = sample_transform(has_iris, scale, 0.05, 1 - scale) if self.is_resampled else None
        regions, occluders, objectness = _run_network(network, self._compute_inputs(group, transform, size))
        regions = functional.interpolate(regions.contiguous(), scale_factor=2.0, mode="bilinear")
        region_target, is_region_known = _unpack_labels(group["labels"], 0, 3, transform, size // 2)
        step_losses = {
            "regions": losses.compute_region_loss(regions, region_target, is_region_known),
            "occluders": losses.compute_occluder_loss(
                occluders, *_unpack_labels(group["labels"], 3, 5, transform, size)
            ),
        }
        is_painted = _resample_planes(group["labels"][:, None] & PAINTED > 0, transform, size)[:, 0]
        step_losses["missed_objects"] = losses.compute_missed_object_loss(occluders, is_painted)
        if self.crop == self.stored_crop:  # a part of a crop cannot show whether it contains an iris
            step_losses["objectness"] = losses.compute_objectness_loss(objectness[:, 0], has_iris)
        if self.is_paired and transform:
            step_losses["consistency"] = losses.compute_consistency_loss(regions, transform, batch[0]["has_iris"])
        if not has_metrics:
            return StepOutput(step_losses, {})
        prediction, target = (((planes[:, 0] > 0) & (planes[:, 1] <= 0)) for planes in (regions, region_target - 0.5))
        is_known = is_region_known[:, :2].amin(1) > 0.5
        iou = (prediction & target & is_known).sum() / ((prediction | target) & is_known).sum().clamp(min=1)
        accuracy = ((objectness[:, 0] > 0) == (has_iris > 0)).float().mean()
        return StepOutput(step_losses, {"ring_iou": iou, "objectness_accuracy": accuracy})

    def _generate_row(self, rng: Rng, sampler: DatasetSampler) -> dict[str, np.ndarray]:
        sample = sample_crop(rng, sampler, NEGATIVE_FRACTION if self.crop == self.stored_crop else 0)
        size = round(self.stored_crop.size * (CROP_MARGIN if self.is_resampled else 1))
        view = create_crop_view(rng, sample, size, self.stored_crop.radius)
        image, has_iris = convert_to_uint8(view.image), sample.labels is not None
        row = {"image": image[None], "labels": view.labels.view(np.int16), "has_iris": np.array(has_iris, np.float32)}
        if self.has_chroma:
            grey = cv2.resize(image, None, fx=1 / PATCH_SIZE, fy=1 / PATCH_SIZE, interpolation=cv2.INTER_AREA)
            row["chroma"] = generate_chroma(rng, grey, view.colours, has_iris).astype(np.float16)
        return row

    def _compute_inputs(self, group: Group, transform: Transform | None, size: int) -> list[Tensor]:
        images = jitter_intensity(_resample_planes(group["image"], transform, size, "bicubic"))
        chroma = _resample_planes(group["chroma"], transform, size // PATCH_SIZE) if self.has_chroma else None
        return standardize_batch(images, chroma)


class OrientationTask:
    """A step shows each view twice, the second time upside down: those two are the hardest to tell apart."""

    def generate_batch(self, rng: Rng, sampler: DatasetSampler, batch_size: int) -> Batch:
        views = [create_orientation_view(rng, sampler, ORIENTATION_CROP) for _ in range(batch_size)]
        return [_stack_rows([{"image": image[None], "angle": np.array(angle, np.float32)} for image, angle in views])]

    def generate_inputs(self, rng: Rng, sampler: DatasetSampler) -> list[Tensor]:
        """Return the inputs for one view, as inference would pass them."""
        return standardize_batch(self.generate_batch(rng, sampler, 1)[0]["image"].float())

    def run_step(self, network: ExportableNetwork, batch: Batch, *, has_metrics: bool = False) -> StepOutput:
        images, angles = batch[0]["image"].float(), batch[0]["angle"]
        images, angles = torch.cat([images, images.flip(2, 3)]), torch.cat([angles, angles + torch.pi])
        (logits,) = _run_network(network, standardize_batch(jitter_intensity(images)))
        offsets = angles[:, None] - torch.arange(QUARTER_TURN_COUNT).to(angles) * torch.pi / 2
        target = (offsets.cos() / ORIENTATION_LABEL_WIDTH).softmax(1)
        accuracy = (logits.argmax(1) == target.argmax(1)).float().mean()
        return StepOutput({"orientation": functional.cross_entropy(logits, target)}, {"accuracy": accuracy})


Task = DetectionTask | SegmentationTask | OrientationTask


def build_task(stage: Stage, crop: tuple[int, float] | None = None) -> Task:
    """`crop` applies to the segmenter alone. The hybrid paper fixes the other two."""
    match stage.model:
        case "locator":
            return DetectionTask()
        case "orientation":
            return OrientationTask()
        case "segmenter":
            crop_spec = CropSpec(*crop or DEFAULT_CROPS[stage.model])
            return SegmentationTask(crop_spec, crop_spec, True, stage.is_paired)
        case _:  # At inference too, the second hybrid network's input is the first one's crop, enlarged.
            crop_spec, stored_crop = (CropSpec(*DEFAULT_CROPS[name]) for name in (stage.model, "hybrid_mask"))
            return SegmentationTask(crop_spec, stored_crop, False, stage.is_paired)


def _resample_planes(planes: Tensor, transform: Transform | None, size: int, mode: str = "bilinear") -> Tensor:
    if transform:
        return transform.warp(planes.float(), size, size, mode)
    return (
        planes.float() if planes.shape[-1] == size else functional.avg_pool2d(planes.float(), planes.shape[-1] // size)
    )


def _stack_rows(rows: list[dict[str, np.ndarray]]) -> Group:
    return {name: torch.from_numpy(np.stack([row[name] for row in rows])) for name in rows[0]}


def _run_network(network: ExportableNetwork, inputs: list[Tensor]) -> list[Tensor]:
    with enable_autocast(inputs[0].device):
        return [output.float() for output in network(*inputs)]


def _unpack_labels(
    labels: Tensor, start: int, stop: int, transform: Transform | None, size: int
) -> tuple[Tensor, Tensor]:
    """Return the label planes of bits `start` to `stop`, and where they are known, both warped to `size`."""
    bits = torch.arange(start, stop, dtype=torch.int16, device=labels.device)
    planes = (labels[:, None] >> torch.cat([bits, bits + UNKNOWN_SHIFT])[:, None, None]) & 1
    target, is_unknown = _resample_planes(planes, transform, size).chunk(2, 1)
    return target, 1 - is_unknown
