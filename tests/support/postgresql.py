"""A temporary PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.servers import find_free_port

# Debian does not put the server's programs on PATH.
INITDB = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


@contextmanager
def run_postgresql():
    """Yields the URL of its database."""
    port, user = find_free_port(), "nobody" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as directory:

        def run_program(name, *arguments):
            command = [Path(INITDB).with_name(name), "-D", directory, *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(directory, user)
        run_program("initdb", "--username=limbal", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run_program("pg_ctl", "start", "--wait", "--log", f"{directory}/log", "-o", options)
        try:
            yield f"postgresql://limbal@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "stop", "--mode=immediate")
