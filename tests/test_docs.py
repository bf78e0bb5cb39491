import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, python, write
from tools import pages

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


def test_generated_files_are_current():
    stale = [name for name, text in pages.generated().items() if (pages.DOCS / name).read_text() != text]
    assert stale == [], "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "name", ["checking.md", "grading.md", "python.md", "tolerances.md", "exercises.md", "kernels.md"]
)
@pytest.mark.slow
def test_a_guides_examples_run(name):
    shutil.copytree(ROOT / "examples", "examples")
    for part in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / part, ".")
    page, environment = ROOT / "docs" / name, os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    commands = [line for block in blocks(page, "sh") for line in block.splitlines()]
    assert commands or blocks(page, "python")
    # A default suite takes a minute, and test_suites.py makes one.
    for command in (re.sub(r"--out suite$", "--out suite --small", each) for each in commands):
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == command.endswith("# status 1"), done.stdout + done.stderr
    for program in blocks(page, "python"):
        done = python(write("example.py", program))
        assert done.returncode == 0, done.stderr
