import io
import json
import random
import struct
import tracemalloc
import zipfile
from pathlib import Path
from textwrap import indent

import pytest

from downloads import OTHER, RIGHT, STARTER, WITH_HELPER, WRONG, zipped
from foldspec.exporting.gradescope import choose
from foldspec.grading.classes.choosing import submission_from
from foldspec.grading.classes.trees import File, in_zip
from foldspec.grading.folders import found_in, read_found
from helpers import HEAD, notebook, write

QUOTED = f"def {HEAD}(activations, parameters):"
QUOTING = json.dumps(
    {
        "cells": [
            {"cell_type": "markdown", "source": [QUOTED]},
            {"cell_type": "code", "source": [OTHER], "outputs": [{"traceback": [QUOTED]}]},
        ]
    }
)


def chosen(files):
    return submission_from(in_zip(io.BytesIO(zipped(files))), HEAD)


@pytest.mark.parametrize(
    "meant",
    [
        RIGHT,
        RIGHT.replace("\n", "\r"),
        f"!pip install torch # it's needed\n{RIGHT}",
        f"import marimo\n@app.cell\ndef _():\n{indent(RIGHT, '    ')}\n    return ({HEAD},)",
        RIGHT.replace(f"def {HEAD}", f"@app.function\ndef {HEAD}"),
    ],
    ids=["plain", "old line ends", "Colab", "marimo's cell", "marimo's function"],
)
@pytest.mark.parametrize(
    "other",
    [OTHER, f"# {QUOTED}", f'"""\n{QUOTED}\n"""', f"from problem import {HEAD}", f"{STARTER}\n{OTHER}"],
    ids=["another exercise", "comment", "text", "import", "starter"],
)
def test_a_higher_number_does_not_replace_the_file_with_the_function(meant, other):
    assert chosen({"problem-1.py": meant, "problem-2.py": other}).name == "problem-1.py"


@pytest.mark.parametrize(
    "files",
    [
        {"part-1/a.py": RIGHT, "part-2/a.py": OTHER},
        {"part-1.zip": zipped({"a.py": RIGHT}), "part-2.zip": zipped({"a.py": OTHER})},
        {"part-1.zip": zipped({"a.py": RIGHT}), "part-2.zip": "damaged"},
        {"hw-1.ipynb": notebook(RIGHT), "hw-2.ipynb": QUOTING},
        {"hw-1.ipynb": notebook(RIGHT), "hw-2.ipynb": notebook(STARTER, OTHER)},
        {"hw.ipynb (1).json": notebook(RIGHT), "hw.ipynb": notebook(WRONG)},
        {"hw-3-1.py": RIGHT, "hw-3.py": WRONG},
        {"attempt2/a_v1.py": RIGHT, "attempt1/a_v3.py": WRONG},
        {"a-1.py": f"from b import head\n{HEAD} = head", "a.py": WRONG},
        {"a.py": RIGHT, "check.py": f"{HEAD} = a.{HEAD}"},
        {"a.py": RIGHT, ".backup/a.py": WRONG, f"{'9' * 5000}.py": WRONG},
        {".a.py": RIGHT},
    ],
    ids=lambda files: " ".join(files)[:40],
)
def test_the_first_of_these_is_marked(files):
    submission = chosen(files)
    assert (submission.unreadable, submission.name.removesuffix("/a.py")) == (
        None,
        next(iter(files)).removesuffix("/a.py"),
    )


@pytest.mark.parametrize(
    "names",
    [
        ("hw-01-31.py", "hw-02-01.py"),
        ("hw-01-02.py", "hw-12-31.py"),
        ("hw-01-31.py", "hw.py"),
        ("2026-01-31/a.py", "2026-02-01/a.py"),
    ],
)
def test_dates_leave_the_choice_open(names):
    assert tuple(each.name for each in chosen(dict(zip(names, [WRONG, RIGHT], strict=True))).rivals) == names


def test_a_solution_gets_its_own_helpers_by_their_own_names():
    own = {"part-1/a.py": WITH_HELPER, "part-1/utils.py": "# 1", "part-1/utils_v2.py": "# v2"}
    submission = chosen(own | {"part-2/a.py": OTHER, "part-2/utils.py": "# 2", f"{'é' * 200}.py": ""})
    assert submission.modules.items() >= {"part/utils.py": b"# 1", "part/utils_v2.py": b"# v2"}.items()
    assert submission.modules[submission.path] == WITH_HELPER.encode()
    assert max(len(name.encode()) for name in submission.modules) <= 255


def test_a_notebook_that_is_too_large_to_parse_still_counts():
    plots = notebook(RIGHT).replace('"nbformat": 4', f'"plot": [{"0," * 600_000}0]')
    assert chosen({"hw-1.ipynb": plots, "hw-2.ipynb": notebook(STARTER)}).name == "hw-1.ipynb"


def test_gradescope_looks_inside_first():
    write("submission/problem-1.py", RIGHT)
    write("submission/problem-2.py", OTHER)
    assert choose(Path("submission"), HEAD).content == RIGHT.encode()


def test_a_notebook_that_a_browser_renamed_is_found_in_a_folder():
    write("class/ana/hw.IPYNB.json", notebook(RIGHT))
    assert [read_found(each).form for each in found_in(Path("class"))] == ["notebook"]


def test_a_zips_long_list_is_refused_before_it_is_parsed():
    listed = (b"PK\x01\x02" + bytes(42)) * 400_000
    bomb = zipped({"inner.zip": listed + struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(listed), 0, 0)})
    tracemalloc.start()
    submission = chosen({"hw.zip": bomb})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "hw.zip/inner.zip lists too many files" in submission.unreadable
    assert peak < 1.5 * len(listed)


def test_a_zip_that_cannot_be_read_counts_towards_the_limit():
    tries = []
    submission = submission_from([File((f"{x}.zip",), x, lambda: tries.append(1), 2**27) for x in "abcdef"], HEAD)
    assert (len(tries), "is damaged" in submission.unreadable) == (2, True)


def test_a_zipped_environment_does_not_hide_the_solution():
    environment = {f"env/site-packages/{number}.py": "" for number in range(20_001)}
    assert chosen({"hw.zip": zipped(environment | {"a.py": RIGHT})}).name == "hw.zip/a.py"


@pytest.mark.parametrize(
    "name", ["", "/", "a/" * 400 + "a.py", "...zip", "a-1" * 300 + ".py", ".py"], ids=lambda x: x[:9]
)
def test_no_name_ends_the_run(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.py", RIGHT)
        with archive.open(zipfile.ZipInfo(name), "w") as file:
            file.write(zipped({"b.py": OTHER}))
    submission = chosen({"hw.zip": buffer.getvalue()})
    assert submission.name == "hw.zip/a.py"
    assert [path for path in submission.modules if ".." in path.split("/")] == []


def test_no_damage_to_a_zip_ends_the_run():
    whole, chance = zipped({"a.py": f"def {HEAD}(): pass"}), random.Random(1)
    for place in range(len(whole)):
        for value in (0, 255, chance.randrange(256)):
            submission = chosen({"hw.zip": whole[:place] + bytes([value]) + whole[place + 1 :]})
            assert submission.unreadable or HEAD.encode() in submission.content
