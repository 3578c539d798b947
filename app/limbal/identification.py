"""The library's interface to a gallery."""

import os
from collections.abc import Iterator
from typing import Any, Self

from limbal.errors import LimbalError
from limbal.formats.sources import Sources, iterate_parts
from limbal.gallery.registry import Registry
from limbal.operations.base import Context, Operation
from limbal.operations.identify import Identify
from limbal.operations.local import run_locally
from limbal.operations.subjects import Addition, AddSubject
from limbal.schemas.gallery import Identification, Subject, iterate_subjects
from limbal.schemas.parameters import AdditionParameters, IdentifyParameters, check_subject_id, parse_parameters
from limbal.segmenter import Segmenter


class Gallery:
    """Enrolled subjects, for any number of threads. Other processes may use the same gallery, each with its own object.

    Args:
        location: the path of an SQLite file, which is created if it is absent, or a `postgresql://` URL.
        segmenter: has the weights and the quality limits; default `Segmenter()`.
    """

    def __init__(self, location: str | os.PathLike[str], segmenter: Segmenter | None = None) -> None:
        pipeline = (segmenter or Segmenter()).pipeline
        self._registry = Registry(os.fspath(location), lambda: pipeline.iris_encoder)
        self._context = Context(pipeline, LimbalError, self._registry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._registry.storage.read_state().subject_count

    def close(self) -> None:
        self._registry.close()

    def add_subject(
        self, subject_id: str, *, left: Sources = (), right: Sources = (), images: Sources = (), **options: Any
    ) -> Addition:
        """Enroll as `limbal.enroll` does, and store the subject if that is accepted and no stored subject matches.

        Raises `SubjectExists` if `subject_id` is in use.
        """
        parameters = parse_parameters(AdditionParameters, {"subject_id": subject_id, **options})
        return self._run_operation(AddSubject(parameters), left=left, right=right, image=images)

    def identify(
        self, *, left: Sources = (), right: Sources = (), images: Sources = (), **options: Any
    ) -> Identification:
        """The subjects that match. `images` holds two-eye frames, or close-ups of an unknown side.

        With the option `subject_id`, only that subject is compared.
        """
        operation = Identify(parse_parameters(IdentifyParameters, options))
        return self._run_operation(operation, left=left, right=right, image=images)

    def get_subject(self, subject_id: str) -> Subject:
        """Raises `SubjectNotFound`."""
        return self._registry.storage.read_subject(check_subject_id(subject_id))[1]

    def list_subjects(self) -> Iterator[Subject]:
        """Every subject, in the order of enrollment."""
        return iterate_subjects(self._registry.storage.read_subject_page)

    def remove_subject(self, subject_id: str) -> None:
        """Raises `SubjectNotFound`."""
        self._registry.remove_subject(check_subject_id(subject_id))

    def _run_operation[R](self, operation: Operation[Any, R], **groups: Sources) -> R:
        return run_locally(self._context, operation, list(iterate_parts(**groups))).get_value()
