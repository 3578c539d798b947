"""A gallery's queries. Sheets, templates and descriptors are opaque bytes here."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from limbal.errors import GalleryFull, SubjectExists, SubjectNotFound
from limbal.gallery.database import Database
from limbal.gallery.tables import descriptors, encoders, sheets, state, subjects, templates
from limbal.gallery.values import EyeFrames
from limbal.schemas.gallery import Subject, SubjectPage
from limbal.schemas.options import EYES, Eye

MAX_SUBJECT_COUNT = 2_000_000
ID_BUCKET_COUNT = 2**20
NOT_FOUND_MESSAGE = "The gallery has no subject with this id."

type FramesByEye = dict[Eye, list[bytes]]

_IS_STORED = subjects.c.subject_id.is_not(None)


class State(NamedTuple):
    revision: int
    subject_count: int


class EncodedEye(NamedTuple):
    eye: Eye
    templates: Sequence[bytes]
    descriptor: bytes


class Storage:
    def __init__(self, location: str) -> None:
        self.database = Database(location)

    def read_state(self) -> State:
        with self.database.connect() as connection:
            return _read_state(connection)

    def register_encoder(self, identity: str, fit_projection: Callable[[], bytes]) -> tuple[int, bytes]:
        """The key and the projection of an encoder. The first process to use it fits the projection for all."""
        query = select(encoders.c.encoder_key, encoders.c.projection).where(encoders.c.identity == identity)
        if not (rows := self._read_rows(query)):
            projection = fit_projection()
            with self.database.begin_write() as connection:
                if not connection.execute(query).all():
                    connection.execute(insert(encoders), {"identity": identity, "projection": projection})
            rows = self._read_rows(query)
        return rows[0].encoder_key, rows[0].projection

    def read_subject(self, subject_id: str) -> tuple[int, Subject]:
        """Its key and its description. Raises `SubjectNotFound`."""
        if not (rows := self._read_rows(select(subjects).where(_match_id(subject_id)))):
            raise SubjectNotFound(NOT_FOUND_MESSAGE)
        return rows[0].subject_key, _describe_subject(rows[0])

    def read_subject_page(self, after: int, limit: int) -> SubjectPage:
        query = select(subjects).where(subjects.c.subject_key > after, _IS_STORED).order_by(subjects.c.subject_key)
        rows = self._read_rows(query.limit(limit + 1))
        return SubjectPage(
            subjects=[_describe_subject(row) for row in rows[:limit]],
            subject_count=self.read_state().subject_count,
            next=rows[limit - 1].subject_key if len(rows) > limit else None,
        )

    def check_addition(self, subject_id: str) -> None:
        """Raise what `insert_subject` would."""
        with self.database.connect() as connection:
            _check_addition(connection, subject_id, _read_state(connection))

    def insert_subject(
        self, subject_id: str, eyes: Sequence[EyeFrames], encoder_key: int, encoded: Sequence[EncodedEye], revision: int
    ) -> bool:
        """Store a subject, unless the gallery has changed since `revision`. Returns whether it was stored."""
        with self.database.begin_write() as connection:
            current = _read_state(connection)
            _check_addition(connection, subject_id, current)
            if current.revision != revision:
                return False
            key = revision + 1
            connection.execute(update(state).values(revision=key, subject_count=current.subject_count + 1))
            connection.execute(insert(subjects), build_subject_row(key, subject_id, {e.eye: e.score for e in eyes}))
            sheet_rows = [
                {"subject_key": key, "eye": frames.eye, "frame": frame, "content": sheet}
                for frames in eyes
                for frame, sheet in enumerate(frames.sheets)
            ]
            connection.execute(insert(sheets), sheet_rows)
            _insert_encodings(connection, encoder_key, {key: encoded})
        return True

    def remove_subject(self, subject_id: str) -> int:
        """Erase a subject, under every encoder. Returns its key, or raises `SubjectNotFound`."""
        with self.database.begin_write() as connection:
            key: int | None = connection.scalar(select(subjects.c.subject_key).where(_match_id(subject_id)))
            if key is None:
                raise SubjectNotFound(NOT_FOUND_MESSAGE)
            revision, subject_count = _read_state(connection)
            connection.execute(update(state).values(revision=revision + 1, subject_count=subject_count - 1))
            for table in (subjects, sheets, templates, descriptors):
                values: dict[str, Any] = {column.name: None for column in table.columns if not column.primary_key}
                if table is subjects:
                    values["removal_revision"] = revision + 1
                connection.execute(update(table).where(table.c.subject_key == key).values(values))
        return key

    def read_removed_keys(self, after: int, until: int) -> list[int]:
        """The keys of the subjects that were removed by the revisions after `after`, up to `until`."""
        query = select(subjects.c.subject_key).where(subjects.c.removal_revision.between(after + 1, until))
        return [key for (key,) in self._read_rows(query)]

    def read_descriptors(self, encoder_key: int, after: int, until: int) -> Sequence[Row[Any, Any, Any]]:
        """The key, eye and descriptor of each iris, by key. A subject that is not encoded has one row of None."""
        key = subjects.c.subject_key
        is_own = (descriptors.c.subject_key == key) & (descriptors.c.encoder_key == encoder_key)
        # PostgreSQL does not carry a range across a join, and would scan the whole table without the second one.
        query = select(key, descriptors.c.eye, descriptors.c.content).outerjoin_from(
            subjects, descriptors, is_own & descriptors.c.subject_key.between(after + 1, until)
        )
        return self._read_rows(query.where(key.between(after + 1, until), _IS_STORED).order_by(key))

    def read_sheets(self, keys: Collection[int]) -> dict[int, FramesByEye]:
        query = select(sheets).where(sheets.c.subject_key.in_(keys), sheets.c.content.is_not(None))
        return _group_frames(self._read_rows(query))

    def read_templates(self, encoder_key: int, keys: Collection[int]) -> dict[int, tuple[str, FramesByEye]]:
        """The id and the templates of each subject that is still stored."""
        query = select(subjects.c.subject_id, templates).join_from(
            subjects, templates, templates.c.subject_key == subjects.c.subject_key
        )
        rows = self._read_rows(
            query.where(subjects.c.subject_key.in_(keys), templates.c.encoder_key == encoder_key, _IS_STORED)
        )
        subject_ids = {row.subject_key: row.subject_id for row in rows}
        return {key: (subject_ids[key], frames) for key, frames in _group_frames(rows).items()}

    def insert_encodings(self, encoder_key: int, encodings: Mapping[int, Sequence[EncodedEye]]) -> None:
        """Skips the subjects that another process has meanwhile removed or encoded."""
        key = subjects.c.subject_key
        encoded = select(descriptors).where(descriptors.c.subject_key == key, descriptors.c.encoder_key == encoder_key)
        with self.database.begin_write() as connection:
            if keys := connection.scalars(select(key).where(key.in_(encodings), _IS_STORED, ~encoded.exists())).all():
                _insert_encodings(connection, encoder_key, {key: encodings[key] for key in keys})

    def _read_rows(self, query: Any) -> Sequence[Any]:
        with self.database.connect() as connection:
            return connection.execute(query).all()


def build_subject_row(key: int, subject_id: str, scores: Mapping[Eye, int]) -> dict[str, Any]:
    row = {"subject_key": key, "subject_id": subject_id, "id_bucket": _compute_id_bucket(subject_id)}
    return row | {"enrolled_at": int(time.time())} | {f"{eye}_score": scores.get(eye) for eye in EYES}


def _compute_id_bucket(subject_id: str) -> int:
    return zlib.crc32(subject_id.encode()) % ID_BUCKET_COUNT


def _match_id(subject_id: str) -> ColumnElement[bool]:
    return (subjects.c.id_bucket == _compute_id_bucket(subject_id)) & (subjects.c.subject_id == subject_id)


def _read_state(connection: Connection) -> State:
    return State(*connection.execute(select(state.c.revision, state.c.subject_count)).one())


def _check_addition(connection: Connection, subject_id: str, current: State) -> None:
    if connection.scalar(select(subjects.c.subject_key).where(_match_id(subject_id))):
        raise SubjectExists("The gallery already has a subject with this id. Remove it to enroll it again.")
    if current.subject_count >= MAX_SUBJECT_COUNT:
        raise GalleryFull(f"The gallery has reached its limit of {MAX_SUBJECT_COUNT:,} subjects.")


def _insert_encodings(connection: Connection, encoder_key: int, encodings: Mapping[int, Sequence[EncodedEye]]) -> None:
    template_rows, descriptor_rows = [], []
    for key, eyes in encodings.items():
        for encoded in eyes:
            row = {"subject_key": key, "encoder_key": encoder_key, "eye": encoded.eye}
            descriptor_rows.append(row | {"content": encoded.descriptor})
            template_rows += [row | {"frame": index, "content": code} for index, code in enumerate(encoded.templates)]
    connection.execute(insert(templates), template_rows)
    connection.execute(insert(descriptors), descriptor_rows)


def _group_frames(rows: Sequence[Any]) -> dict[int, FramesByEye]:
    grouped: dict[int, FramesByEye] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (row.frame, row.eye)):
        grouped[row.subject_key].setdefault(row.eye, []).append(row.content)
    return grouped


def _describe_subject(row: Any) -> Subject:
    scores = {eye: score for eye in EYES if (score := getattr(row, f"{eye}_score")) is not None}
    enrolled_at = datetime.fromtimestamp(row.enrolled_at, UTC)
    return Subject(subject_id=row.subject_id, eyes=list(scores), scores=scores, enrolled_at=enrolled_at)
