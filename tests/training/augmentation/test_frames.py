import numpy as np
import pytest
import torch

from limbal.geometry import Circle
from limbal.inference.preprocessing import standardize_inputs
from training.augmentation.device import standardize_batch
from training.augmentation.frames import create_frame
from training.augmentation.occlusion import add_timestamp
from training.augmentation.views import View
from training.data.samples import Eye, EyeState, Sample
from training.tasks import DetectionTask


class MarkerSampler:
    """Its eyes are white discs on black, so that any view shows where they went."""

    def draw_sample(self, rng, category):
        centres = {"face": [(140, 170), (248, 170)], "close_up": [(190, 210)], "background": []}[category]
        radius = 10 if category == "face" else 44
        y, x = np.indices((400, 400))
        image = sum((np.hypot(x - a, y - b) < radius for a, b in centres), np.zeros((400, 400))) * 200 + 30
        eyes = [Eye(Circle(a, b, radius)) for a, b in centres] or [Eye(Circle(200, 200, 50), EyeState.ABSENT)]
        return Sample(image.astype(np.uint8), tuple(eyes))


def test_eye_labels_follow_the_image_through_every_composition(rng):
    task, is_bright = DetectionTask(), []
    for group in task.generate_batch(rng, MarkerSampler(), 150):
        for (image,), eyes in zip(*task._augment_group(group), strict=True):
            for x, y, _, state in eyes.tolist():
                if state == EyeState.OPEN and 0 <= x < image.shape[1] - 1 and 0 <= y < image.shape[0] - 1:
                    is_bright.append(image[round(y), round(x)] > image.quantile(0.05) * 1.5)
    assert len(is_bright) > 150
    assert np.mean(is_bright) > 0.95


def test_frames_have_several_irises_small_irises_and_closed_eyes(sampler, rng):
    frames = [create_frame(rng, sampler, (64, 128)) for _ in range(120)]
    eyes = [eye for frame in frames for eye in frame.eyes]
    assert {frame.image.shape for frame in frames} == {(64, 128)}
    assert {0, 1, 2} <= {sum(eye.state == EyeState.OPEN for eye in frame.eyes) for frame in frames}
    assert {EyeState.CLOSED, EyeState.COVERED} <= {eye.state for eye in eyes}
    assert min(eye.limbus.r for eye in eyes if eye.state == EyeState.OPEN) < 2


@pytest.mark.parametrize("shape", [(8, 8), (17, 64), (64, 33), (256, 256)])
def test_timestamp_brightens_only_a_strip_at_an_edge(rng, shape):
    view = View(np.zeros(shape, np.float32), np.zeros(shape, np.uint16), [], np.eye(3), None)
    add_timestamp(rng, view)
    assert view.image.max() > 20
    assert not view.image[shape[0] // 4 : -shape[0] // 4].any()


def test_batches_are_standardized_as_at_inference(rng):
    crop, chroma = rng.integers(40, 90, (32, 32), np.uint8), rng.normal(9, 30, (2, 8, 8)).astype(np.float32)
    actual = standardize_batch(torch.from_numpy(crop)[None, None].float(), torch.from_numpy(chroma)[None])
    for tensor, expected in zip(actual, standardize_inputs(crop, chroma).values(), strict=True):
        assert np.allclose(tensor, expected, atol=1e-4)
