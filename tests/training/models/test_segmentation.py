import torch

from training.models.segmentation import merge_patches, split_patches


def test_patches_are_split_and_merged_as_in_pytorch():
    image, patches = torch.randn(3, 1, 24, 24), torch.randn(3, 32, 6, 6)
    assert torch.equal(split_patches(image).permute(0, 3, 1, 2), torch.pixel_unshuffle(image, 4))
    assert torch.equal(merge_patches(patches), torch.pixel_shuffle(patches, 4))
