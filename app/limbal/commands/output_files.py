"""The files that `irises`, `iso` and `enroll` write. One that exists is replaced only on request."""

from collections.abc import Buffer, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from limbal.commands.signals import SignalGuard
from limbal.errors import InvalidParameter
from limbal.formats.files import write_atomically
from limbal.records.record import FILE_EXTENSIONS
from limbal.schemas.parameters import RecordParameters


class OutputFiles:
    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._written_paths: set[str] = set()  # case-folded, since a file system may ignore case

    def write_group(self, files: Mapping[Path, Buffer], related_paths: Iterable[Path] = ()) -> None:
        """Write all of `files` or none.

        Args:
            related_paths: other names that the group can have. A file there would pass for part of this result, so
                it is a conflict too, and overwriting removes it.
        """
        stale_paths = [path for path in related_paths if path not in files and path.exists(follow_symlinks=False)]
        for path in files:
            if str(path).casefold() in self._written_paths:
                raise InvalidParameter(f"{path} is the output of another input. Pass their common directory instead.")
        with SignalGuard() as guard, guard.defer_signals(), ExitStack() as rollback:
            for path in files:
                path.parent.mkdir(parents=True, exist_ok=True)
            if not self._overwrite:
                for path in (*stale_paths, *files):
                    _create_exclusively(path)
                    rollback.callback(path.unlink)
            for path in stale_paths:
                path.unlink()
            for path, content in files.items():
                write_atomically(path, bytes(content))
            rollback.pop_all()
        self._written_paths.update(str(path).casefold() for path in files)


def get_record_extension(parameters: RecordParameters) -> str:
    return FILE_EXTENSIONS[parameters.standard or "19794-6"]


def _create_exclusively(path: Path) -> None:
    """Of two runs that want the same name, only one succeeds."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InvalidParameter(f"{path} exists. Pass --overwrite to replace it, or choose another --out.") from None
