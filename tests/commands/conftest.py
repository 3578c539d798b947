import json
from typing import NamedTuple

import pytest

from limbal.cli import main


class CompletedCommand(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str

    @property
    def documents(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.fixture
def run_command(capsys):
    def run_main(*arguments):
        return CompletedCommand(main(list(map(str, arguments))), *capsys.readouterr())

    return run_main


@pytest.fixture(params=["local", "service"])
def backend_flags(request):
    return ["--url", request.getfixturevalue("service").url] if request.param == "service" else []


@pytest.fixture(params=["in process", "pool", "service"])
def runner_flags(request, monkeypatch):
    if request.param == "pool":
        monkeypatch.setattr("limbal.commands.runners.MAX_IN_PROCESS_FILE_COUNT", 1)
        return ["--workers", 1]
    return ["--url", request.getfixturevalue("service").url] if request.param == "service" else []
