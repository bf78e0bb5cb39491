"""docs/adding-an-exercise.md, followed on a copy of the package."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path
from subprocess import run

from helpers import ROOT, cli, python, records, write

ADDED = ROOT / "tests" / "third_exercise"


def test_new_files_and_one_registry_line_serve_every_command():
    # `python -m` finds this copy in the working folder.
    shutil.copytree(ROOT / "foldspec", "foldspec", ignore=shutil.ignore_patterns("spec", "oracles", "generators"))
    for part in ("spec", "oracles", "generators"):
        for source in (ROOT, ADDED):
            shutil.copytree(source / part, f"foldspec/{part}", dirs_exist_ok=True)
    registry = Path("foldspec/registry.py")
    registry.write_text(registry.read_text().replace("EXERCISES = {", 'EXERCISES = {\n    "masked_sum": "pooling",'))
    source = (ADDED / "oracles/pooling/solutions/reference.py").read_text()
    solutions = (
        write("right.py", source),
        write("wrong.py", "def masked_sum(values, mask, scale=1.0):\n    return dict(total=values.sum(-1) * scale)"),
    )

    assert "masked_sum" in cli("explain").stdout
    assert "mask-ignored" in cli("explain", "masked_sum", "total").stdout
    assert "def masked_sum(" in cli("explain", "masked_sum", "--starter").stdout
    fuzzed = records(cli("fuzz", *solutions, "--json", "--exhaustive"))
    assert "Totals" in cli("explain", "--case", fuzzed["wrong.py"]["failures"][0]["case_file"]).stdout

    def generate(folder, *options):
        assert cli("generate", "masked_sum", "--out", folder, *options).returncode == 0
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]

    seeded = generate("suite", "--seed", 1)
    assert generate("again", "--seed", 1) == seeded
    assert seeded != generate("again", "--force") != generate("fresh")
    assert json.loads(cli("audit", "suite", "--json").stdout)["missed"] == []
    for found in (fuzzed, records(cli("grade", "suite", *solutions, "--json"))):
        assert (found["right.py"]["verdict"], found["wrong.py"]["diagnosis"]["mistake"]) == ("pass", "mask-ignored")

    cli("export", "suite", "--to", "pytest", "--out", "exported")
    assert python("exported", "right.py").returncode == 0
    cli("export", "suite", "--to", "gradescope", "--out", "autograder.zip")
    with zipfile.ZipFile("autograder.zip") as archive:
        archive.extractall("autograder/source")
    write("autograder/submission/right.py", source)
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    run(["bash", "autograder/source/run_autograder"], env=os.environ | {"PATH": path}, check=True)
    assert sum(test["score"] for test in json.loads(Path("autograder/results/results.json").read_text())["tests"]) == 10
