"""The manual's examples, run as written apart from the port; and the wheel, used away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from benchmarks.servers import REPOSITORY_ROOT
from limbal.schemas.options import METHODS
from limbal.settings import Settings

PAGES = [
    REPOSITORY_ROOT / "README.md",
    REPOSITORY_ROOT / "models/MODEL_CARD.md",
    *sorted(REPOSITORY_ROOT.glob("docs/*.md")),
]
SAMPLE = "app/limbal/service/static/sample.jpg"
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"```(python|bash)\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(service, tmp_path, language, code):
    (tmp_path / "app").symlink_to(REPOSITORY_ROOT / "app")
    code = code.replace("http://127.0.0.1:8000", service.url).replace("curl ", "curl --fail --noproxy 127.0.0.1 ")
    command = [sys.executable, "-c", code] if language == "python" else ["bash", "-ec", code]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def list_anchors(page):
    """The anchors that GitHub gives a page's headings."""
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_names_an_existing_file_and_heading(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


def test_every_setting_is_documented():
    page = (REPOSITORY_ROOT / "docs/deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"LIMBAL_{name.upper()}" not in page] == []


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, REPOSITORY_ROOT], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        weights = [entry.file_size for entry in wheel.filelist if entry.filename.endswith(".onnx")]
    assert len(weights) == 12
    assert sum(weights) < 10_000_000
    shutil.copy(REPOSITORY_ROOT / SAMPLE, tmp_path)
    code = f"import limbal; [limbal.segment('sample.jpg', method) for method in {METHODS}]; print(limbal.__file__)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
