import pytest
import torch

from training.augmentation.device import Transform
from training.data.samples import EyeState
from training.losses import compute_consistency_loss, compute_detection_losses, compute_region_loss


def compute_cell_gradients(eyes, has_closed_labels=1.0):
    cells = torch.zeros(1, 5, 8, 16, requires_grad=True)
    losses = compute_detection_losses(cells, torch.tensor([eyes]), torch.tensor([has_closed_labels]))
    sum(losses.values()).backward()
    return cells.grad[0]


@pytest.mark.parametrize(
    ("state", "expected_signs"),
    [(EyeState.OPEN, [-1, 1]), (EyeState.CLOSED, [1, -1]), (EyeState.COVERED, [1, 0]), (EyeState.IGNORED, [0, 0])],
)
def test_second_eye_is_trained_by_its_state(state, expected_signs):
    gradients = compute_cell_gradients([[27.5, 27.5, 6, EyeState.OPEN], [91.5, 27.5, 6, state]])
    assert gradients[[0, 4], 3, 3].sign().tolist() == [-1, 1]
    assert gradients[[0, 4], 3, 11].sign().tolist() == expected_signs
    assert (gradients[3, 3, 11] != 0) == (state in (EyeState.OPEN, EyeState.CLOSED))


def test_closed_logit_is_not_trained_without_its_labels():
    assert not compute_cell_gradients([[27.5, 27.5, 6, EyeState.OPEN]], has_closed_labels=0.0)[4].any()


def test_large_error_has_about_the_gradient_of_a_small_one():
    target = torch.zeros(2, 3, 80, 80)
    target[..., 20:60, 20:60] = 1
    logits = (8 * torch.stack([target[0].roll(2, 2), target[1].roll(20, 2)]) - 4).requires_grad_()
    compute_region_loss(logits, target, torch.ones_like(target)).backward()
    small, large = logits.grad.abs().sum((1, 2, 3))
    assert 0.5 < large / small < 2


def test_consistency_loss_vanishes_for_an_equivariant_prediction():
    steps = torch.linspace(-1, 1, 90)
    logits = (30 * (0.4 - torch.hypot(steps - 0.15, steps[:, None]))).expand(2, 3, 90, 90)
    transform = Transform(torch.tensor([[0.9, 0.9], [-0.95, 0.95]]), torch.tensor([[0.05, -0.02], [-0.03, 0.04]]))
    equivariant, fixed = (
        compute_consistency_loss(planes, transform, torch.ones(1))
        for planes in (transform.warp(logits, 90, 90), logits)
    )
    assert equivariant < 1e-3 * fixed
