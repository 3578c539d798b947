"""Apart from `report`, so that the benchmarks can use it without PyTorch."""

from collections.abc import Sequence
from statistics import fmean


def format_rate(outcomes: Sequence[bool]) -> str:
    return f"{fmean(outcomes):.1%} of {len(outcomes)}" if outcomes else "none"
