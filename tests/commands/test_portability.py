"""Every command but `serve` must run on Windows."""

import ast
import re

from benchmarks.servers import REPOSITORY_ROOT
from limbal.commands.runners import MAX_IN_PROCESS_FILE_COUNT
from tests.commands.conftest import write_file
from tests.support.files import run_limbal

POSIX_NAME = re.compile(
    r"fcntl|resource|uvloop|pwd|grp|termios|use_uvloop|pass_fds|preexec_fn|AF_UNIX|MAP_(PRIVATE|SHARED)|PROT_[A-Z]+"
    r"|O_(NONBLOCK|NOFOLLOW|DIRECTORY|CLOEXEC|SYNC)|SIG(HUP|KILL|PIPE|ALRM|CHLD|QUIT|STOP|USR.)"
    r"|(sched|posix|pthread)_.+|fork|register_at_fork|mkfifo|killpg|setsid|gete?[ug]id|f?chown|fdatasync"
    r"|pread|pwrite|statvfs|sysconf|madvise"
)
REMOVE_POSIX_NAMES = """
import mmap, os, signal, sys
import asyncio, filelock, subprocess  # libraries choose by platform
sys.modules.update(fcntl=None, resource=None, uvloop=None)
del signal.SIGHUP, os.sched_setscheduler, mmap.MAP_PRIVATE
"""


def test_only_the_server_uses_a_posix_name():
    uses = [
        (path.name, name)
        for path in (REPOSITORY_ROOT / "app").rglob("*.py")
        if not path.match("service/server.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute | ast.alias | ast.ImportFrom | ast.keyword)
        for field in ("attr", "name", "module", "arg")
        if POSIX_NAME.fullmatch(name := getattr(node, field, None) or "")
    ]
    assert uses == []


def test_segment_runs_its_workers_without_the_posix_names(tmp_path, png, monkeypatch):
    write_file(tmp_path / "site/sitecustomize.py", REMOVE_POSIX_NAMES.encode())
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'site'}:{REPOSITORY_ROOT / 'app'}")
    for index in range(MAX_IN_PROCESS_FILE_COUNT + 1):
        write_file(tmp_path / f"in/{index}.png", b"" if index else png)
    process = run_limbal("segment", tmp_path / "in", "--out", tmp_path / "out", "--workers", 1)
    assert process.stdout.startswith(f"1 segmented, 0 already done, {MAX_IN_PROCESS_FILE_COUNT} failed")
    assert len(process.stderr.splitlines()) == MAX_IN_PROCESS_FILE_COUNT
