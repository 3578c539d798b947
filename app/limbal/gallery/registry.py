"""Searches a gallery, and adds a subject only if none matches. The library and the service's worker each hold one."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from limbal.gallery.decision import Pair, compute_screening_distance, compute_search_threshold, decide_subject
from limbal.gallery.descriptors import compute_descriptor
from limbal.gallery.index import MapFunction
from limbal.gallery.replica import IndexReplica
from limbal.gallery.storage import Storage
from limbal.gallery.values import EyeFrames, SearchResult
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.matching import match_templates
from limbal.recognition.template import Template
from limbal.schemas.gallery import Candidate
from limbal.schemas.options import EYES

# For each probe iris. A larger gallery has a stricter threshold, and so its matches have higher descriptor scores.
SHORTLIST_FRACTION, MIN_SHORTLIST_SIZE, MAX_SHORTLIST_SIZE = 0.002, 12, 100
DISTANCE_DIGITS = 4


class Registry:
    """Safe for any number of threads, and beside other processes that use the same database.

    Args:
        load_encoder: called by each search. Every template that is passed in must come from that encoder.
        thread_count: for a scan of the index, and for encoding stored sheets.
    """

    def __init__(self, location: str, load_encoder: Callable[[], IrisEncoder], thread_count: int = 1) -> None:
        self.storage = Storage(location)
        self._load_encoder = load_encoder
        self._map_tasks: MapFunction = ThreadPoolExecutor(thread_count).map if thread_count > 1 else map
        self._replica: IndexReplica | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        self._replica = None
        self.storage.database.close()

    def get_replica(self) -> IndexReplica:
        with self._lock:
            if self._replica is None:
                self._replica = IndexReplica(self.storage, self._load_encoder(), self._map_tasks)
            return self._replica

    def load_template(self, content: bytes) -> Template:
        return Template.from_bytes(content, self._load_encoder().calibration)

    def search_subjects(self, probes: Sequence[Template]) -> SearchResult:
        """`probes` holds at most two irises, of any side."""
        return self._search_after(0, probes, self.get_replica().synchronize().subject_count)

    def verify_subject(self, subject_id: str, probes: Sequence[Template]) -> SearchResult:
        """Compare one subject, at the threshold of a gallery of one. Raises `SubjectNotFound`."""
        key, _ = self.storage.read_subject(subject_id)
        subject_count = self.get_replica().synchronize().subject_count
        return self._decide_subjects({key: ()}, probes, compute_search_threshold(1, len(probes)), subject_count)

    def add_subject(self, subject_id: str, eyes: Sequence[EyeFrames], probes: Sequence[Template]) -> SearchResult:
        """Store `eyes` unless `probes` has a candidate.

        The search holds no lock. The insertion fails if the gallery has changed meanwhile, and is tried again after
        a search of only the subjects that were added.
        """
        replica, searched_revision = self.get_replica(), 0
        self.storage.check_addition(subject_id)
        encoded = [replica.encode_eye(frames.eye, frames.templates) for frames in eyes]
        while True:
            revision, subject_count = replica.synchronize()
            result = self._search_after(searched_revision, probes, subject_count)
            if result.candidates:
                self.storage.check_addition(subject_id)  # a request that was sent twice is not its own duplicate
                return result
            if self.storage.insert_subject(subject_id, eyes, replica.encoder_key, encoded, revision):
                return result
            searched_revision = revision

    def remove_subject(self, subject_id: str) -> None:
        key = self.storage.remove_subject(subject_id)
        if replica := self._replica:
            replica.index.remove_subject(key)

    def _search_after(self, revision: int, probes: Sequence[Template], subject_count: int) -> SearchResult:
        replica, shortlist = self.get_replica(), defaultdict[int, list[Pair]](list)
        if probes:
            descriptors = np.stack([compute_descriptor(replica.projection, [probe.code]) for probe in probes])
            size = compute_shortlist_size(subject_count)
            for entry in replica.index.select_shortlist(descriptors, size, revision, self._map_tasks):
                shortlist[entry.subject_key].append((entry.probe_index, EYES[entry.eye_index]))
        threshold = compute_search_threshold(subject_count, len(probes))
        return self._decide_subjects(shortlist, probes, threshold, subject_count)

    def _decide_subjects(
        self,
        shortlist: Mapping[int, Collection[Pair]],
        probes: Sequence[Template],
        threshold: float,
        subject_count: int,
    ) -> SearchResult:
        """`shortlist` holds, by subject key, the pairs that must first pass the screening; none to skip it."""
        candidates, has_shared_pattern, screening_distance = [], False, compute_screening_distance(threshold)
        for key, (subject_id, eyes) in self.storage.read_templates(self.get_replica().encoder_key, shortlist).items():
            if (pairs := shortlist[key]) and not any(
                match_templates(self.load_template(eyes[eye][0]), probes[index]).distance <= screening_distance
                for index, eye in pairs
            ):
                continue
            stored = {eye: list(map(self.load_template, frames)) for eye, frames in eyes.items()}
            decision = decide_subject(probes, stored, threshold)
            has_shared_pattern |= decision.has_shared_pattern
            if decision.eyes:
                candidates.append(Candidate(subject_id, round(decision.distance, DISTANCE_DIGITS), decision.eyes))
        candidates.sort(key=lambda candidate: candidate.distance)
        return SearchResult(candidates, round(threshold, DISTANCE_DIGITS), subject_count, has_shared_pattern)


def compute_shortlist_size(subject_count: int) -> int:
    return min(max(round(SHORTLIST_FRACTION * len(EYES) * subject_count), MIN_SHORTLIST_SIZE), MAX_SHORTLIST_SIZE)
