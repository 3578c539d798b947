"""Samples are prepared once, in parallel, and cached under a hash of everything that they depend on."""

import hashlib
import pickle
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from training.data.sampler import CATEGORIES, Category
from training.data.samples import Sample

# Returns the samples of the item with this index. It must be picklable.
SampleFactory = Callable[[int], Iterable[tuple[Category, Sample]]]


def compute_cache_key(paths: Iterable[Path], *parameters: object) -> str:
    digest = hashlib.sha256(repr(parameters).encode())
    for path in dict.fromkeys(paths):  # one COCO file holds the masks of every image
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def initialize_worker(_worker_id: int) -> None:
    cv2.setNumThreads(1)


@dataclass
class _CacheWriter(Dataset[int]):
    factory: SampleFactory
    directory: Path

    def __getitem__(self, index: int) -> int:
        samples = list(self.factory(index))
        for number, (category, sample) in enumerate(samples):
            path = self.directory / category / f"{index}-{number}.pickle"
            path.write_bytes(pickle.dumps(sample, pickle.HIGHEST_PROTOCOL))
        return len(samples)


def fill_cache(directory: Path, factory: SampleFactory, item_count: int, worker_count: int) -> None:
    """Write the samples of `item_count` items to `directory`, unless it exists."""
    if directory.exists():
        return
    partial = directory.with_name(f"{directory.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    for category in CATEGORIES:
        (partial / category).mkdir(parents=True)
    loader = DataLoader(
        _CacheWriter(factory, partial),
        batch_size=8,
        sampler=range(item_count),
        num_workers=worker_count,
        collate_fn=list,
        worker_init_fn=initialize_worker,
        in_order=False,
    )
    counts = [count for batch in tqdm(loader, directory.name, disable=None, leave=False) for count in batch]
    print(f"{directory.name}: {item_count - counts.count(0)} of {item_count} images could be labelled", flush=True)
    partial.replace(directory)
