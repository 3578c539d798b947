import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import event, select, update

import limbal
from limbal.errors import ConfigurationError, GalleryFull, GalleryUnavailable, SubjectExists, SubjectNotFound
from limbal.gallery import tables
from limbal.gallery.storage import EncodedEye
from limbal.gallery.values import EyeFrames
from limbal.recognition.sheets import Sheet
from limbal.schemas.gallery import iterate_subjects
from tests.gallery.conftest import add_noise_subject, encode_noise, find_ids


def list_ids(registry):
    return [subject.subject_id for subject in iterate_subjects(registry.storage.read_subject_page)]


def test_a_replica_sees_the_additions_and_removals_of_another(location, open_registry):
    first, second = open_registry(location), open_registry(location)
    assert find_ids(second, encode_noise(1)) == []
    for seed in (1, 2):
        add_noise_subject(first, seed)
    assert find_ids(second, encode_noise(1001, noise=0.5, shift=77)) == ["S-1"]
    first.remove_subject("S-1")
    assert find_ids(second, encode_noise(1)) == []
    assert not second.get_replica().index._blocks[0].values[..., :2].any()
    with pytest.raises(SubjectNotFound):
        second.remove_subject("S-1")
    add_noise_subject(second, 3, "S-1")
    assert [find_ids(first, encode_noise(seed)) for seed in (1, 2, 3)] == [[], ["S-2"], ["S-1"]]


def test_a_subject_is_found_among_more_than_the_shortlist_holds(location, open_registry, monkeypatch):
    monkeypatch.setattr("limbal.gallery.replica.REVISIONS_PER_READ", 7)
    registry = open_registry(location)
    assert [add_noise_subject(registry, seed).candidates for seed in range(16)] == [[]] * 16
    reopened = open_registry(location)
    assert [find_ids(reopened, encode_noise(seed, 1.0, 9)) for seed in (0, 1007, 15, 99)] == [
        ["S-0"],
        ["S-7"],
        ["S-15"],
        [],
    ]
    monkeypatch.setattr("limbal.schemas.gallery.MAX_PAGE_SIZE", 4)
    assert list_ids(reopened) == [f"S-{seed}" for seed in range(16)]


def test_simultaneous_enrollments_of_one_person_store_one(location, open_registry):
    """Every replica has finished its search before any inserts."""
    barrier = threading.Barrier(3)

    def enroll_person(subject_id):
        registry = open_registry(location)  # the creation of the tables is simultaneous too
        insert_subject = registry.storage.insert_subject

        def insert_after_barrier(*arguments):
            barrier.wait(60)
            registry.storage.insert_subject = insert_subject
            return insert_subject(*arguments)

        registry.storage.insert_subject = insert_after_barrier
        return add_noise_subject(registry, 2 if subject_id == "other" else 1, subject_id).candidates

    with ThreadPoolExecutor(3) as threads:
        first, second, other = threads.map(enroll_person, ["first", "second", "other"])
    (candidate,) = first + second
    assert other == []
    assert sorted(list_ids(open_registry(location))) == sorted([candidate.subject_id, "other"])


def test_an_id_in_use_and_a_full_gallery_are_refused(location, open_registry, monkeypatch):
    registry = open_registry(location)
    add_noise_subject(registry, 1)
    with pytest.raises(SubjectExists):
        add_noise_subject(registry, 2, "S-1")
    monkeypatch.setattr("limbal.gallery.storage.MAX_SUBJECT_COUNT", 1)
    with pytest.raises(GalleryFull, match="limit of 1 "):
        add_noise_subject(registry, 2)


def test_replicas_with_different_encoders_share_subjects_and_no_code(location, open_registry):
    other_encoder = limbal.Segmenter(weights="open").pipeline.iris_encoder
    first, second = open_registry(location), open_registry(location, other_encoder)
    add_noise_subject(first, 1)
    sheet = Sheet.from_bytes(first.storage.read_sheets([1])[1]["left"][0])
    assert find_ids(second, other_encoder.encode_sheet(sheet)) == ["S-1"]
    assert first.get_replica().encoder_key != second.get_replica().encoder_key
    first.remove_subject("S-1")
    with first.storage.database.connect() as connection:
        for table, row_count in ((tables.sheets, 2), (tables.templates, 4), (tables.descriptors, 4)):
            assert connection.scalars(select(table.c.content)).all() == [None] * row_count


def test_a_later_schema_is_refused(location, open_registry):
    with open_registry(location).storage.database.begin_write() as connection:
        connection.execute(update(tables.state).values(schema_version=2))
    with pytest.raises(ConfigurationError, match="schema version 2"):
        open_registry(location)


def test_a_search_waits_for_the_index_and_then_reports_its_progress(location, open_registry, monkeypatch):
    add_noise_subject(open_registry(location), 1)
    registry = open_registry(location)
    replica = registry.get_replica()
    with monkeypatch.context() as patch, replica._lock:
        patch.setattr("limbal.gallery.replica.LOADING_TIMEOUT_SECONDS", 0.01)
        replica.start_loading()
        with pytest.raises(GalleryUnavailable, match="loading: 0%"):
            find_ids(registry, encode_noise(1))
    assert find_ids(registry, encode_noise(1)) == ["S-1"]


def test_lost_postgresql_connections_are_replaced(postgresql_url, open_registry):
    registry = open_registry(f"{postgresql_url}?application_name=reconnecting")
    add_noise_subject(registry, 1)
    with psycopg.connect(postgresql_url) as connection:
        query = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'reconnecting'"
        assert connection.execute(query).fetchall() == [(True,)]
    assert find_ids(registry, encode_noise(1)) == ["S-1"]


def test_a_failed_connection_does_not_quote_the_password(postgresql_url, open_registry):
    with pytest.raises(GalleryUnavailable, match='"absent" does not exist') as raised:
        open_registry(postgresql_url.replace("limbal@", "absent:secret@"))
    assert "secret" not in str(raised.value)


def test_a_removal_leaves_no_byte_of_the_subject_in_the_file(tmp_path, open_registry):
    storage = open_registry(tmp_path / "subjects.db").storage
    markers = [b"marker-%04d-" % number for number in range(60)]
    for revision, marker in enumerate(markers):
        eyes = [EyeFrames("left", 80, [marker * 500], [])]
        storage.insert_subject(marker.decode(), eyes, 1, [EncodedEye("left", [marker * 230], marker * 42)], revision)
    for marker in markers[::-1][::3] + markers[1::3]:
        storage.remove_subject(marker.decode())
    (path,) = tmp_path.iterdir()
    content = path.read_bytes()
    assert [marker for marker in markers if marker in content] == markers[::3]


def test_only_the_owner_can_read_the_file(tmp_path, open_registry):
    path = tmp_path / "subjects.db"
    for _ in range(2):
        open_registry(path)
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o644)


def test_another_file_is_refused_unchanged(tmp_path, open_registry):
    (tmp_path / "text").write_text("text " * 200)
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE orders (amount)")
    contents = {path: (path.read_bytes(), path.stat().st_mode) for path in tmp_path.iterdir()}
    for location, message in {
        tmp_path / "text": "not a database",
        tmp_path / "other.db": "another program",
        tmp_path / "absent/subjects.db": "No such file",
        "mysql://limbal@127.0.0.1/subjects": "postgresql://",
    }.items():
        with pytest.raises(limbal.LimbalError, match=message):
            open_registry(location)
    assert {path: (path.read_bytes(), path.stat().st_mode) for path in tmp_path.iterdir()} == contents


def test_a_full_disk_loses_nothing(tmp_path, open_registry):
    registry = open_registry(tmp_path / "subjects.db")
    add_noise_subject(registry, 1)

    def limit_pages(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # the file cannot grow: SQLITE_FULL, as for ENOSPC

    event.listen(registry.storage.database._engine, "checkout", limit_pages)
    with pytest.raises(GalleryUnavailable, match="disk is full"):
        add_noise_subject(registry, 2)
    assert [find_ids(registry, encode_noise(seed)) for seed in (1, 2)] == [["S-1"], []]
    reopened = open_registry(tmp_path / "subjects.db")
    add_noise_subject(reopened, 2)
    assert list_ids(reopened) == ["S-1", "S-2"]


def test_a_restored_backup_replaces_the_index(tmp_path, open_registry):
    registry = open_registry(path := tmp_path / "subjects.db")
    add_noise_subject(registry, 1)
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        registry.remove_subject("S-1")
        assert find_ids(registry, encode_noise(1)) == []
        backup.backup(live)
    assert find_ids(registry, encode_noise(1)) == ["S-1"]
