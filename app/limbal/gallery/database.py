"""Connections to an SQLite file or to PostgreSQL, and all that differs between the two."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, insert, inspect, make_url, select

from limbal.errors import ConfigurationError, GalleryUnavailable
from limbal.gallery import tables
from limbal.gallery.values import POSTGRESQL_PREFIXES

TIMEOUT_SECONDS = 10
OWNER_ONLY_MODE = 0o600
# A rollback journal, because a write-ahead log would keep a removed subject's pages.
SQLITE_PRAGMAS = "PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; PRAGMA temp_store = MEMORY"
LOCK_STATEMENTS = {
    "sqlite": "BEGIN IMMEDIATE",
    # The timeouts keep a replica that hangs from blocking the others. The lock's number is "limbal" in ASCII.
    "postgresql": (
        f"SET LOCAL lock_timeout = '{TIMEOUT_SECONDS}s';"
        f"SET LOCAL idle_in_transaction_session_timeout = '{TIMEOUT_SECONDS}s';"
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'limbal')})"
    ),
}


class Database:
    """`location` is a path or a `postgresql://` URL. The tables are created if they are absent."""

    def __init__(self, location: str) -> None:
        self._is_closed = False
        try:
            is_postgresql = location.startswith(POSTGRESQL_PREFIXES)
            self._engine = _create_postgresql_engine(location) if is_postgresql else _create_sqlite_engine(location)
        except OSError as error:
            raise ConfigurationError(f"The gallery's file cannot be created: {error.strerror}.") from None
        except exc.ArgumentError, ValueError:
            raise ConfigurationError("The gallery must be an SQLite file's path or a postgresql:// URL.") from None
        try:
            self._prepare_tables()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._is_closed = True
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """For reading. Raises `GalleryUnavailable` with the driver's first line, which quotes no stored value."""
        if self._is_closed:
            raise GalleryUnavailable("The gallery is closed.")
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", "no connection was free")).partition("\n")[0]
            raise GalleryUnavailable(f"The gallery's database failed: {cause}.") from None

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """A transaction that excludes every other writer, and is durable once the block has ended."""
        with self.connect() as connection:
            connection.exec_driver_sql(LOCK_STATEMENTS[connection.dialect.name])
            yield connection
            connection.commit()

    def _prepare_tables(self) -> None:
        with self.connect() as connection:
            table_names = inspect(connection).get_table_names()
        is_new = tables.state.name not in table_names
        if self._engine.dialect.name == "sqlite":
            if is_new and table_names:
                raise ConfigurationError("The gallery's file is an SQLite database of another program.")
            _restrict_to_owner(self._engine.url.database or "")
        with self.begin_write() if is_new else self.connect() as connection:
            if not inspect(connection).has_table(tables.state.name):
                tables.metadata.create_all(connection)
                initial_state = {"schema_version": tables.SCHEMA_VERSION, "revision": 0, "subject_count": 0}
                connection.execute(insert(tables.state), initial_state)
            version = connection.scalar(select(tables.state.c.schema_version))
        if version != tables.SCHEMA_VERSION:
            raise ConfigurationError(
                f"The gallery has schema version {version}, and this release reads version {tables.SCHEMA_VERSION}."
            )


def _create_postgresql_engine(location: str) -> Engine:
    url = make_url(location).set(drivername="postgresql+psycopg")
    url = url.set(query={"connect_timeout": str(TIMEOUT_SECONDS), **url.query})
    # Whatever the server's default, a statement must see all that was committed before it obtained the lock.
    return create_engine(url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True)


def _create_sqlite_engine(location: str) -> Engine:
    if "://" in location:
        raise ValueError
    path = os.path.realpath(location)
    # An existing file is not opened here: closing any descriptor of it would release this process's locks.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, OWNER_ONLY_MODE))
    url = URL.create("sqlite", database=path)
    engine = create_engine(url, connect_args={"timeout": TIMEOUT_SECONDS}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def apply_pragmas(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(SQLITE_PRAGMAS)

    return engine


def _restrict_to_owner(path: str) -> None:
    """A copy or a restored backup often has a wider mode. The journal inherits the file's mode."""
    if os.stat(path).st_mode & 0o077:
        try:
            os.chmod(path, OWNER_ONLY_MODE)
        except OSError as error:
            raise ConfigurationError(f"The gallery's file must have mode 600: {error.strerror}.") from None
