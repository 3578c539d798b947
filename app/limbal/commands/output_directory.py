"""The directory that `limbal segment` fills. It replaces only unedited files that it wrote for the same input."""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from limbal.commands.inputs import InputFile
from limbal.commands.output_checksums import Document, OutputState, add_checksums, classify_image, is_document_edited
from limbal.commands.reporting import encode_json
from limbal.commands.summary import Summary, format_result_cells
from limbal.errors import InvalidParameter
from limbal.formats.files import write_atomically

FORMAT_VERSION = 1
SUFFIXES = {"json": ".json", "mask": ".mask.png", "overlay": ".overlay.png"}  # by artifact name
IMAGE_ARTIFACTS = ("mask", "overlay")
SUMMARY_NAME, LOCK_NAME = "summary.csv", ".limbal-lock"
DOCUMENT_PREFIX = b'{"source":'
MAX_NAME_BYTES = 200  # leaves room for the suffixes


@dataclass(frozen=True)
class OutputPaths:
    """One input's outputs, each `stem` plus a suffix. `document` is the JSON that an earlier run left there."""

    source: str
    stem: str
    document: Document | None

    @cached_property
    def image_states(self) -> dict[str, OutputState]:
        """Of each image that exists, by artifact name."""
        paths = {name: self.get_path(name) for name in IMAGE_ARTIFACTS}
        contents = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
        return {name: classify_image(name, content, self.document) for name, content in contents.items()}

    def get_path(self, name: str) -> Path:
        return Path(self.stem + SUFFIXES[name])

    def list_edited_artifacts(self) -> list[str]:
        names = [name for name, state in self.image_states.items() if state == "edited"]
        return [*names, "json"] if self.document and is_document_edited(self.document) else names

    def has_fingerprint(self, fingerprint: str) -> bool:
        return self.document is not None and self.document["source"]["fingerprint"] == fingerprint

    def has_images(self, names: Iterable[str]) -> bool:
        return all(self.image_states.get(name) in ("unchanged", "edited") for name in names)


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Create `path`, and wait until no other run is using it. The lock ends with the process, however that ends."""
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / LOCK_NAME)
    try:
        acquisition = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another run that is writing to {path}.", file=sys.stderr)
        acquisition = lock.acquire()
    with acquisition:
        yield


class OutputDirectory:
    """Use it while holding `lock_directory`. With `overwrite`, edited outputs are replaced too."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._root = os.path.join(path.resolve(), "")
        self.summary = Summary(path / SUMMARY_NAME)
        self._claimed_stems: set[str] = set()  # case-folded, since a file system may ignore case
        self._moved_directories: set[tuple[str, str]] = set()
        self._unchecked_sources: dict[str, list[str]] = defaultdict(list)  # of earlier runs, by file name
        self._orphaned_stems: dict[tuple[str, str], list[str]] = defaultdict(list)  # by file name and content hash
        for source in self.summary.list_sources():
            self._unchecked_sources[os.path.basename(source)].append(source)

    def claim_paths(self, file: InputFile, content_hash: str) -> OutputPaths:
        """The paths under `file.name` or, if those belong to something else, under that name plus a hash."""
        directory, name = os.path.split(self._root + file.name)
        stem = os.path.join(directory, os.fsencode(name)[:MAX_NAME_BYTES].decode(errors="surrogateescape"))
        hashed_stem = f"{stem}-{hashlib.sha256(os.fsencode(file.path)).hexdigest()[:10]}"
        candidates = [stem for stem in (stem, hashed_stem) if stem.casefold() not in self._claimed_stems]
        paths = self._find_own_paths(file.path, content_hash, candidates)
        if paths is None:
            free_stem = next((stem for stem in candidates if not _has_any_file(stem)), None)
            if free_stem is None:
                raise InvalidParameter("Its output names are taken by other files.")
            orphan = self._find_orphan(os.path.basename(file.path), content_hash)
            paths = self._adopt_outputs(orphan, file.path, free_stem) if orphan else None
            paths = paths or OutputPaths(file.path, free_stem, None)
        self._claimed_stems.add(paths.stem.casefold())
        return paths

    def find_listed_paths(self, source: str) -> OutputPaths | None:
        """The outputs that the summary lists for `source`."""
        stem = self._get_listed_stem(source)
        if stem and (document := _read_document(stem)) and document["source"]["path"] == source:
            return OutputPaths(source, stem, document)
        return None

    def is_current(self, paths: OutputPaths, fingerprint: str, image_names: Iterable[str]) -> bool:
        is_complete = paths.has_fingerprint(fingerprint) and paths.has_images(image_names)
        return is_complete and not (self._overwrite and paths.list_edited_artifacts())

    def write_result(self, paths: OutputPaths, document: Document, images: Mapping[str, bytes]) -> None:
        """Raises `InvalidParameter`, and writes nothing, if an edited file belongs to another result."""
        # An image whose document is lost has no checksum, but may equal the new one.
        kept_names = [
            name
            for name in self._list_protected_artifacts(paths)
            if paths.get_path(name).read_bytes() != images.get(name)
        ]
        if kept_names and not paths.has_fingerprint(document["source"]["fingerprint"]):
            raise InvalidParameter(
                f"{paths.get_path(kept_names[0])} was edited, and belongs to an earlier result. "
                "Pass --overwrite to replace it, or choose another --out."
            )
        _remove_images(paths, kept_names)
        if not os.path.isdir(directory := os.path.dirname(paths.stem)):
            os.makedirs(directory)
        # The JSON is written first, because it is what marks the images as this command's.
        for name, content in {"json": encode_json(add_checksums(document, images)), **images}.items():
            if name not in kept_names:
                write_atomically(paths.stem + SUFFIXES[name], content)
        self.add_summary_row(paths if "json" in kept_names else OutputPaths(paths.source, paths.stem, document))

    def remove_outdated_outputs(self, paths: OutputPaths) -> None:
        """For an input that now fails."""
        kept_names = self._list_protected_artifacts(paths)
        _remove_images(paths, kept_names)
        if paths.document and "json" not in kept_names:
            paths.get_path("json").unlink()

    def _list_protected_artifacts(self, paths: OutputPaths) -> list[str]:
        return [] if self._overwrite else paths.list_edited_artifacts()

    def add_summary_row(self, paths: OutputPaths) -> None:
        mask_path = paths.stem.removeprefix(self._root) + SUFFIXES["mask"]
        self.summary.add_result(paths.source, mask_path, paths.document or {})

    def write_summary(self) -> None:
        for old_directory, new_directory in self._moved_directories:
            self.summary.remove_moved_failures(old_directory, new_directory)
        for paths in filter(None, map(self.find_listed_paths, self.summary.list_sources_without_eye_cells())):
            self.add_summary_row(paths)
        self.summary.write_file()

    def _find_own_paths(self, source: str, content_hash: str, stems: list[str]) -> OutputPaths | None:
        for stem in stems:
            document = _read_document(stem)
            if document is None:
                if stem == self._get_listed_stem(source) and _is_document_truncated(stem):
                    return OutputPaths(source, stem, None)
            elif document["source"]["path"] == source:
                return OutputPaths(source, stem, document)
            elif document["source"].get("sha256") == content_hash and not os.path.exists(document["source"]["path"]):
                return self._adopt_outputs(OutputPaths(document["source"]["path"], stem, document), source, stem)
        return None

    def _get_listed_stem(self, source: str) -> str | None:
        """The stem that the summary gives for `source`, unless it lies outside this directory."""
        if not (mask_path := self.summary.get_mask_path(source)):
            return None
        stem = os.path.normpath(os.path.join(self._root, mask_path.removesuffix(SUFFIXES["mask"])))
        return stem if stem.startswith(self._root) else None

    def _find_orphan(self, file_name: str, content_hash: str) -> OutputPaths | None:
        """The outputs of an earlier input with this name and content that no longer exists: it was moved."""
        for source in self._unchecked_sources.pop(file_name, []):
            stem = None if os.path.exists(source) else self._get_listed_stem(source)
            if stem and (document := _read_document(stem)) and not os.path.exists(document["source"]["path"]):
                self._orphaned_stems[file_name, document["source"].get("sha256")].append(stem)
        stems = self._orphaned_stems.get((file_name, content_hash), [])
        while stems:
            stem = stems.pop()
            if stem.casefold() not in self._claimed_stems and (document := _read_document(stem)):
                return OutputPaths(document["source"]["path"], stem, document)
        return None

    def _adopt_outputs(self, orphan: OutputPaths, source: str, stem: str) -> OutputPaths:
        """Assign the outputs of a moved input to its new path `source`, under `stem`."""
        assert orphan.document is not None
        document = orphan.document | {"source": orphan.document["source"] | {"path": source}}
        os.makedirs(os.path.dirname(stem), exist_ok=True)
        write_atomically(stem + SUFFIXES["json"], encode_json(document))
        if stem != orphan.stem:
            for name in IMAGE_ARTIFACTS:
                with suppress(FileNotFoundError):
                    os.rename(orphan.stem + SUFFIXES[name], stem + SUFFIXES[name])
            os.unlink(orphan.stem + SUFFIXES["json"])
            with suppress(OSError):  # it is not empty
                os.removedirs(os.path.dirname(orphan.stem))
        self._moved_directories.add(_remove_common_suffix(orphan.source, source))
        self.summary.remove_row(orphan.source)
        self.add_summary_row(paths := OutputPaths(source, stem, document))
        return paths


def build_source_field(path: str, content_hash: str, fingerprint: str) -> Document:
    """The field that a result's JSON gains in this directory."""
    source = {"format_version": FORMAT_VERSION, "path": path, "fingerprint": fingerprint, "sha256": content_hash}
    return {"source": source}


def is_output_image(path: str) -> bool:
    suffixes = (SUFFIXES[name] for name in IMAGE_ARTIFACTS)
    return any(path.endswith(suffix) and _read_document(path.removesuffix(suffix)) for suffix in suffixes)


def _read_document(stem: str) -> Document | None:
    """The JSON at `stem`, if it is one of this command's and complete."""
    path = stem + SUFFIXES["json"]
    if not os.path.isfile(path):
        return None
    try:
        document = json.loads(Path(path).read_bytes())
        format_result_cells(document)
        return document if document["source"].keys() >= {"format_version", "path", "fingerprint"} else None
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return None


def _is_document_truncated(stem: str) -> bool:
    """Whether the JSON is missing, empty or the start of one of ours, as a power failure may leave it."""
    path = Path(stem + SUFFIXES["json"])
    if not path.is_file():
        return not path.exists(follow_symlinks=False)
    content = path.read_bytes().rstrip(b"\0")
    # One that is complete, but is not a result, was edited.
    return DOCUMENT_PREFIX.startswith(content[: len(DOCUMENT_PREFIX)]) and not content.rstrip().endswith(b"}")


def _remove_images(paths: OutputPaths, kept_names: Iterable[str]) -> None:
    for name in paths.image_states.keys() - kept_names:
        paths.get_path(name).unlink()


def _has_any_file(stem: str) -> bool:
    return any(os.path.lexists(stem + suffix) for suffix in SUFFIXES.values())


def _remove_common_suffix(old_path: str, new_path: str) -> tuple[str, str]:
    """The directory that was moved, before and after: /a/eyes/x.png and /b/eyes/x.png give /a and /b."""
    while os.path.basename(old_path) and os.path.basename(old_path) == os.path.basename(new_path):
        old_path, new_path = os.path.dirname(old_path), os.path.dirname(new_path)
    return old_path, new_path
