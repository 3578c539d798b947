"""The files that `irises`, `iso` and `enroll` write. One that exists is replaced only on request."""

import errno
import os
from collections.abc import Buffer, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from limbal.commands.signals import SignalGuard
from limbal.errors import InvalidParameter
from limbal.formats.files import TEMPORARY_SUFFIX
from limbal.records.record import FILE_EXTENSIONS
from limbal.schemas.parameters import RecordParameters

BACKUP_SUFFIX = ".limbal-backup"


class OutputFiles:
    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._written_paths: set[str] = set()  # case-folded, since a file system may ignore case

    def write_group(self, files: Mapping[Path, Buffer], related_paths: Iterable[Path] = ()) -> None:
        """Write all of `files` or none. A failure leaves the earlier files as they were.

        Args:
            related_paths: other names that the group can have. A file there would pass for part of this result, so
                it is a conflict too, and overwriting removes it.
        """
        earlier_paths = [path for path in dict.fromkeys([*related_paths, *files]) if path.exists(follow_symlinks=False)]
        for path in files:
            if str(path).casefold() in self._written_paths:
                raise InvalidParameter(f"{path} is the output of another input. Pass their common directory instead.")
        with SignalGuard() as guard, guard.defer_signals(), ExitStack() as rollback:
            for path in files:
                path.parent.mkdir(parents=True, exist_ok=True)
            if not self._overwrite:
                for path in (*earlier_paths, *files):
                    _create_exclusively(path)
                    rollback.callback(path.unlink, missing_ok=True)
            _replace_files(files, earlier_paths)
            rollback.pop_all()
        self._written_paths.update(str(path).casefold() for path in files)


def get_record_extension(parameters: RecordParameters) -> str:
    return FILE_EXTENSIONS[parameters.standard or "19794-6"]


def _replace_files(files: Mapping[Path, Buffer], earlier_paths: Sequence[Path]) -> None:
    """Every earlier file is renamed before a new one appears, so not even a killed process leaves some of each."""
    for path in earlier_paths:
        if path.is_dir(follow_symlinks=False):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    with ExitStack() as rollback:
        for path, content in files.items():
            with open(f"{path}{TEMPORARY_SUFFIX}", "wb") as file:
                rollback.callback(os.unlink, file.name)
                file.write(content)
        backups = [(f"{path}", f"{path}{BACKUP_SUFFIX}") for path in earlier_paths]
        for source, destination in (*backups, *((f"{path}{TEMPORARY_SUFFIX}", f"{path}") for path in files)):
            os.replace(source, destination)
            rollback.callback(os.replace, destination, source)
        rollback.pop_all()
    for _, backup_path in backups:
        os.unlink(backup_path)


def _create_exclusively(path: Path) -> None:
    """Of two runs that want the same name, only one succeeds."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InvalidParameter(f"{path} exists. Pass --overwrite to replace it, or choose another --out.") from None
