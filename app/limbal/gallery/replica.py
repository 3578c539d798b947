"""One process's index of a gallery, which follows the additions and removals of every process."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from typing import Any

from limbal.errors import GalleryUnavailable
from limbal.gallery.descriptors import DESCRIPTOR_VERSION, compute_descriptor, fit_projection, quantize_descriptor
from limbal.gallery.index import DescriptorIndex, MapFunction
from limbal.gallery.storage import EncodedEye, FramesByEye, State, Storage
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.sheets import Sheet
from limbal.recognition.template import Template
from limbal.schemas.options import EYES, Eye

# Each read is short, because an SQLite reader delays writers.
REVISIONS_PER_READ = 4096
SUBJECTS_PER_ENCODING = 64
# After this long, a search that waits for `start_loading` fails.
LOADING_TIMEOUT_SECONDS = 10


class IndexReplica:
    """Holds only the codes of `encoder`, and computes and stores them for each subject that has none."""

    def __init__(self, storage: Storage, encoder: IrisEncoder, map_tasks: MapFunction) -> None:
        self._storage, self._encoder, self._map_tasks = storage, encoder, map_tasks
        self._lock, self._is_loaded = threading.Lock(), threading.Event()
        self._is_loaded.set()
        self._last_revision = 0
        self._reset_index()

    def start_loading(self) -> None:
        """Load the index in a thread. If that fails, the next search continues it and reports the failure."""

        def load_index() -> None:
            with suppress(GalleryUnavailable):
                try:
                    for _ in range(2):  # the second pass applies what was removed during the first
                        self._apply_changes()
                finally:
                    self._is_loaded.set()

        self._is_loaded.clear()
        threading.Thread(target=load_index, daemon=True).start()

    def synchronize(self) -> State:
        """Bring `index` up to the returned state, which includes all that was committed before the call."""
        if not self._is_loaded.wait(LOADING_TIMEOUT_SECONDS):
            percent = 100 * self._revision // max(self._last_revision, 1)
            raise GalleryUnavailable(f"The gallery's index is loading: {percent}% is done.")
        return self._apply_changes()

    def encode_eye(self, eye: Eye, templates: Sequence[Template]) -> EncodedEye:
        descriptor = compute_descriptor(self.projection, [template.code for template in templates])
        return EncodedEye(eye, [template.to_bytes() for template in templates], quantize_descriptor(descriptor))

    def _reset_index(self) -> None:
        identity = f"{self._encoder.identity}.{DESCRIPTOR_VERSION}"
        registered = self._storage.register_encoder(identity, lambda: fit_projection(self._encoder))
        self.encoder_key, self.projection = registered
        self.index, self._revision = DescriptorIndex(), 0

    def _apply_changes(self) -> State:
        with self._lock:
            state = self._storage.read_state()
            if state.revision < self._revision:  # a backup was restored
                self._reset_index()
            self._last_revision = state.revision
            while self._revision < state.revision:
                self._apply_revisions(self._revision, min(self._revision + REVISIONS_PER_READ, state.revision))
            return state

    def _apply_revisions(self, after: int, until: int) -> None:
        for key in self._storage.read_removed_keys(after, until):
            self.index.remove_subject(key)
        if rows := self._read_descriptors(after, until):
            keys, eyes, descriptors = zip(*rows, strict=True)
            self.index.append_irises(keys, list(map(EYES.index, eyes)), b"".join(descriptors))
        self._revision = until

    def _read_descriptors(self, after: int, until: int) -> Sequence[Any]:
        rows = self._storage.read_descriptors(self.encoder_key, after, until)
        if not (missing_keys := [key for key, _, descriptor in rows if descriptor is None]):
            return rows
        for keys in batched(missing_keys, SUBJECTS_PER_ENCODING, strict=False):
            sheets = self._storage.read_sheets(keys)
            encodings = dict(zip(sheets, self._map_tasks(self._encode_subject, sheets.values()), strict=True))
            self._storage.insert_encodings(self.encoder_key, encodings)
        return self._storage.read_descriptors(self.encoder_key, after, until)

    def _encode_subject(self, sheets: FramesByEye) -> list[EncodedEye]:
        return [
            self.encode_eye(eye, [self._encoder.encode_sheet(Sheet.from_bytes(sheet)) for sheet in frames])
            for eye, frames in sheets.items()
        ]
