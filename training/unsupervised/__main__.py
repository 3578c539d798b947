"""Fit the score of the `unsupervised` method, and rewrite its `coefficients.py`."""

import argparse
import pickle
from pathlib import Path

import numpy as np

from limbal.methods.unsupervised import coefficients
from limbal.methods.unsupervised.scoring import MIN_SCORE
from training.unsupervised.examples import MIN_FALSE_ERROR, Example, measure_example
from training.unsupervised.fitting import LinearScore, fit_score
from training.unsupervised.sources import CLOSED_COUNTS, SOURCES

SEED = 0
MODULE_TEMPLATE = '''\
"""The linear score of a proposal, with a column for each `Hypothesis`. Written by `python -m training.unsupervised`."""

COEFFICIENTS = {{
{rows}}}
INTERCEPTS = {intercepts}
# What the crop features add for a clear iris.
MAX_CROP_SCORES = {max_crop_scores}
'''


def load_examples(name: str, data_directory: Path, cache_directory: Path) -> list[Example]:
    path = cache_directory / f"{name}.pickle"
    if not path.exists():
        source, count = SOURCES[name]
        eyes = source(np.random.default_rng([SEED, *name.encode()]), data_directory, count)
        path.write_bytes(pickle.dumps([example for eye in eyes if (example := measure_example(eye))]))
    return pickle.loads(path.read_bytes())


def format_module(score: LinearScore) -> str:
    return MODULE_TEMPLATE.format(
        rows="".join(f'    "{name}": {tuple(row.tolist())},\n' for name, row in score.coefficients.items()),
        intercepts=tuple(score.intercepts.tolist()),
        max_crop_scores=tuple(score.max_crop_scores.tolist()),
    )


def format_rates(score: LinearScore, examples: list[Example]) -> str:
    """The fractions of `examples` that have a true proposal, that select one, and that select a false one."""
    outcomes = []
    for example in examples:
        scores, is_true = score.compute_scores(example).max(1), example.limbus_errors <= MIN_FALSE_ERROR
        is_answered, is_best_true = scores.max() >= MIN_SCORE, is_true[scores.argmax()]
        outcomes.append((is_true.any(), is_answered and is_best_true, is_answered and not is_best_true))
    return "proposed {:.3f}  selected {:.3f}  false {:.3f}".format(*np.array(outcomes).mean(0))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.unsupervised", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the research sets")
    parser.add_argument("--work", type=Path, required=True, help="caches the features; empty it when they change")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    examples = {name: load_examples(name, arguments.data, arguments.work) for name in SOURCES}
    score = fit_score(
        [example for name in SOURCES for example in examples[name]],
        [example for name in CLOSED_COUNTS for example in examples[name]],
    )
    Path(coefficients.__file__).write_text(format_module(score))
    for name in SOURCES:
        print(f"{name:22}{len(examples[name]):5}  {format_rates(score, examples[name])}")


if __name__ == "__main__":
    main()
