"""Enrolls the subjects of labelled sets from three images an eye, and searches with the other images of the first set.

An eye's label must be its subject's id and then L or R, as in CASIA-Iris-Thousand.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import limbal
from limbal.evaluation.datasets import read_dataset
from limbal.gallery.decision import compute_search_threshold, decide_subject
from limbal.gallery.descriptors import PHASORS, QUANTIZED_LENGTH, SHAPE, compute_descriptor
from limbal.gallery.registry import Registry, compute_shortlist_size
from limbal.gallery.values import MAX_FRAMES_PER_EYE
from limbal.recognition.template import Template
from limbal.schemas.options import EYES, Eye

LARGE_SUBJECT_COUNT = 500_000

type Subjects = dict[str, dict[Eye, list[Path]]]
type Probe = tuple[str, Sequence[Template]]  # with its subject's id; a capture without an iris has no template


def read_subjects(directory: Path) -> Subjects:
    subjects: Subjects = defaultdict(lambda: {eye: [] for eye in EYES})
    for image in read_dataset(directory):
        if image.eye:
            subjects[image.eye[:-1]]["left" if image.eye.endswith("l") else "right"].append(image.path)
    return subjects


def enroll_subjects(gallery: limbal.Gallery, subjects: Subjects) -> None:
    problem_counts: Counter[str] = Counter()
    for subject_id, eyes in subjects.items():
        left, right = (eyes[eye][:MAX_FRAMES_PER_EYE] for eye in EYES)
        addition = gallery.add_subject(subject_id, left=left, right=right)
        problem_counts.update({problem.code for problem in addition.problems})
        if addition.candidates:
            print(f"{subject_id} was refused as a duplicate of", *addition.candidates)
    print(f"{len(subjects)} subjects; problems: {dict(problem_counts)}; {len(gallery)} in the gallery", flush=True)


def encode_probes(segmenter: limbal.Segmenter, subjects: Subjects) -> dict[str, list[Probe]]:
    def encode_file(path: Path) -> list[Template]:
        try:
            return [segmenter.pipeline.iris_encoder.encode_iris(segmenter.segment(path))]
        except limbal.NoIris:
            return []

    probes: dict[str, list[Probe]] = {"one eye": [], "two eyes": []}
    for subject_id, eyes in subjects.items():
        left, right = (list(map(encode_file, eyes[eye][MAX_FRAMES_PER_EYE:])) for eye in EYES)
        probes["one eye"] += [(subject_id, templates) for templates in left + right]
        probes["two eyes"] += [(subject_id, first + second) for first, second in zip(left, right, strict=False)]
    return probes


def score_descriptors(registry: Registry, probes: Sequence[Probe]) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's best descriptor score with its own subject, and all scores with other subjects."""
    replica = registry.get_replica()
    keys, _, contents = zip(*registry.storage.read_descriptors(replica.encoder_key, 0, 2**30), strict=True)
    stored = (np.frombuffer(b"".join(contents), np.int8) / np.float32(QUANTIZED_LENGTH)).view(np.complex64)
    stored = stored.reshape(len(keys), SHAPE[0], -1).swapaxes(0, 1)
    key_array, own_scores, other_scores = np.array(keys), np.zeros(len(probes)), []
    for index, (subject_id, templates) in enumerate(probes):
        is_own = key_array == read_subject_key(registry, subject_id)
        for template in templates:
            descriptor = compute_descriptor(replica.projection, [template.code])
            scores = (PHASORS @ (stored @ descriptor.conj()[..., None])[..., 0]).real.max(0)
            own_scores[index] = max(own_scores[index], scores[is_own].max(initial=0))
            other_scores.append(scores[~is_own])
    return own_scores, np.concatenate(other_scores)


def read_subject_key(registry: Registry, subject_id: str) -> int:
    try:
        return registry.storage.read_subject(subject_id)[0]
    except limbal.GalleryError:
        return 0


def measure_searches(registry: Registry, name: str, probes: Sequence[Probe]) -> None:
    """The figures for LARGE_SUBJECT_COUNT take its threshold, and the score that its shortlist would require."""
    counts: Counter[str] = Counter()
    subject_count, encoder_key = registry.storage.read_state().subject_count, registry.get_replica().encoder_key
    own_scores, other_scores = score_descriptors(registry, probes)
    large_fraction = compute_shortlist_size(LARGE_SUBJECT_COUNT) / (len(EYES) * LARGE_SUBJECT_COUNT)
    min_large_score = np.quantile(other_scores, 1 - large_fraction)
    for (subject_id, templates), own_score in zip(probes, own_scores, strict=True):
        candidates = registry.search_subjects(templates).candidates
        if others := [candidate for candidate in candidates if candidate.subject_id != subject_id]:
            counts["false"] += 1
            print(f"A probe of {subject_id} matched", *others)
        if key := read_subject_key(registry, subject_id):
            _, eyes = registry.storage.read_templates(encoder_key, [key])[key]
            stored = {eye: list(map(registry.load_template, frames)) for eye, frames in eyes.items()}
            is_exact, is_exact_when_large = (
                bool(decide_subject(templates, stored, compute_search_threshold(count, len(templates))).eyes)
                for count in (subject_count, LARGE_SUBJECT_COUNT)
            )
            is_found, is_listed_when_large = len(candidates) > len(others), bool(own_score >= min_large_score)
            counts.update(enrolled=1, missed=int(not is_found), lost=int(is_exact and not is_found))
            counts["missed when large"] += not (is_exact_when_large and is_listed_when_large)
            counts["lost when large"] += is_exact_when_large and not is_listed_when_large
    print(
        f"{name}: {counts['false']} of {len(probes)} searches gave another subject. Of {counts['enrolled']} enrolled:"
    )
    for outcome in ("missed", "lost", "missed when large", "lost when large"):
        print(f"  {outcome}: {counts[outcome]} ({100 * counts[outcome] / max(counts['enrolled'], 1):.2f}%)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIR", help="as for `limbal evaluate`")
    arguments, segmenter = parser.parse_args(), limbal.Segmenter()
    sets = [read_subjects(directory) for directory in arguments.directories]
    with tempfile.TemporaryDirectory() as directory, limbal.Gallery(path := f"{directory}/db", segmenter) as gallery:
        for subjects in reversed(sets):
            enroll_subjects(gallery, subjects)
        with closing(Registry(path, lambda: segmenter.pipeline.iris_encoder)) as registry:
            for name, probes in encode_probes(segmenter, sets[0]).items():
                measure_searches(registry, name, probes)


if __name__ == "__main__":
    main()
