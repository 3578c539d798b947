import torch

from training.optimizer import ConvolutionMuon


def test_update_has_similar_singular_values_whatever_the_gradient():
    torch.manual_seed(0)
    kernel = torch.zeros(32, 16, 3, 3)
    kernel.grad = torch.randn_like(kernel) * torch.logspace(0, -1.5, 32)[:, None, None, None]
    optimizer = ConvolutionMuon([kernel])
    optimizer.param_groups[0]["lr"] = 1
    optimizer.step()
    singular_values = torch.linalg.svdvals(kernel.flatten(1))
    assert singular_values.max() < 2 * singular_values.min()
    assert (kernel * kernel.grad).sum() < 0
