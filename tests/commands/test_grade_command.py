import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from foldspec.commands.main import app
from foldspec.grading.folders import found_in
from foldspec.reporting.tables import pass_at
from foldspec.runner.sandbox import confinement
from foldspec.support import files
from helpers import BUCKETS, HEAD, SUITE, cli, doing, mistaken, notebook, records, reference, write

# Only private cases have seven positions.
TELLTALE = doing(HEAD, "assert labels.shape[1] != 7, f'LEAK {hidden}'")
UNSEEN = [
    ("telltale.py", "returns", "On a private case, the call raised AssertionError."),
    ("detached.py", "gradients", "On a private case, the gradient of head_bias had wrong values."),
]


@pytest.mark.slow
def test_a_class_is_graded_into_tables():
    write("class/ana/solution.py", reference(HEAD))
    write("class/work.ipynb", notebook("%time 1", mistaken(HEAD, "tanh-gelu")))
    write("class/.ipynb_checkpoints/old.ipynb", "")
    Path("class/link.py").symlink_to(SUITE / "manifest.json")
    formula = write("=1+1\x07.py", "raise ValueError('<b>\\x00')")
    done = cli("grade", SUITE, "class", formula, "--csv", "out/marks.csv", "--junit", "marks.xml")
    assert done.returncode == 1
    for part in (
        "public: 7 ran, 7 passed; private: 13 ran, 13 passed",
        "expected",
        "symbolic link",
        "1 of 4 submissions",
    ):
        assert part in done.stdout
    rows = list(csv.DictReader(Path("out/marks.csv").read_text().splitlines()))
    assert [(row["candidate"], row["verdict"], row["clauses"], row["mistakes"]) for row in rows] == [
        ("class/ana/solution.py", "pass", "", ""),
        ("class/link.py", "invalid", "interface", ""),
        ("class/work.ipynb", "fail", "logits", "tanh-gelu"),
        ("'=1+1\\x07.py", "invalid", "interface", ""),
    ]
    assert ElementTree.parse("marks.xml").getroot().attrib == {"tests": "4", "failures": "1", "errors": "2"}


@pytest.mark.slow
def test_private_cases_give_away_only_the_clause_unless_the_author_asks():
    paths = write("telltale.py", TELLTALE), write("detached.py", mistaken(HEAD, "norm-statistics-detached"))
    done = cli("grade", SUITE, *paths, "--json", "--csv", "marks.csv", "--junit", "marks.xml")
    assert "LEAK" not in done.stdout + done.stderr + Path("marks.csv").read_text() + Path("marks.xml").read_text()
    found = records(done)
    for name, clause, message in UNSEEN:
        (failure,) = found[name]["failures"]
        assert (failure["clause"], failure["message"], failure["evidence"]) == (clause, message, [])
    assert found["detached.py"]["diagnosis"]["mistake"] == "norm-statistics-detached"
    assert "LEAK" in cli("grade", SUITE, paths[0], "--reveal", "--no-diagnosis").stdout


def test_samples_get_pass_at_k_and_a_bad_line_stops_nothing():
    body = reference(HEAD).split(") -> Tensors:\n")[1].replace("math.sqrt(2)", "2**0.5")
    samples = [
        {"task_id": "t/é", "solution": reference(HEAD), "completion": "    1/0", "model": "m", "verdict": "theirs"},
        {"task_id": "t/é", "completion": body},
        *[{"task_id": "t/é", "solution": mistaken(HEAD, "always-sum")}] * 2,
        {"task_id": "t/é"},
        {"task_id": BUCKETS, "solution": reference(BUCKETS)},
    ]
    lines = [*(json.dumps(sample, ensure_ascii=False) for sample in samples), "", "{broken", "[1]", "x" * 2**22]
    write("samples.jsonl", "\ufeff" + "\r\n".join([*lines, lines[0].replace("t/é", "other")]))
    done = cli("grade", SUITE, "samples.jsonl", "--json", "--no-diagnosis")
    found = {int(name.split(":")[1]): record for name, record in records(done).items()}
    verdicts = {"pass": [1, 2, 11], "fail": [3, 4], "invalid": [5, 8, 9, 10]}
    assert {line: record["verdict"] for line, record in found.items()} == {n: v for v in verdicts for n in verdicts[v]}
    assert (found[1]["task_id"], found[1]["model"], found[1]["sample_verdict"]) == ("t/é", "m", "theirs")
    assert ["t/é", "5", "2", "0.4000", "1.0000"] in map(str.split, done.stderr.splitlines())
    assert "another exercise: 1" in done.stderr


def test_pass_at_k():
    assert [pass_at(k, 10, 3) for k in (1, 2, 8)] == pytest.approx([0.3, 1 - 21 / 45, 1])


def test_a_table_never_replaces_a_submission_or_a_pipe():
    os.mkfifo("pipe")
    assert "a device or a pipe" in cli("grade", SUITE, "a.py", "--csv", "pipe").stderr
    first, second = write("a.py", "a"), write("b.py", "b")
    assert cli("grade", SUITE, "--csv", first, second).returncode == 2
    assert first.read_text() == "a"


def test_grade_refuses_where_it_cannot_confine(monkeypatch):
    monkeypatch.setattr(confinement, "obstacle", lambda: "the kernel does not offer Landlock")
    arguments = ["grade", str(SUITE), str(write("right.py", reference(HEAD)))]
    assert "--no-sandbox" in str(CliRunner().invoke(app, arguments).exception)
    assert CliRunner().invoke(app, [*arguments, "--no-sandbox"]).exit_code == 0


def processes_using(temporary):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [path] * (f"TMPDIR={temporary}\0".encode() in path.read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupt_leaves_no_process_and_no_half_result(tmp_path, ending):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    paths = write("sleeps.py", doing(HEAD, "import time; time.sleep(600)")), write("right.py", reference(HEAD))
    command = [
        sys.executable,
        "-m",
        "foldspec",
        "grade",
        SUITE,
        *paths,
        "--json",
        "--jobs",
        "2",
        "--csv",
        "m.csv",
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as grading:
        assert json.loads(grading.stdout.readline())["verdict"] == "pass"
        assert len(processes_using(temporary)) >= 3
        grading.send_signal(ending)
        stdout, stderr = grading.communicate(timeout=25)
        assert (stdout, b"stopped after 1 result" in stderr) == (b"", ending != signal.SIGKILL)
    assert grading.returncode not in (0, 1)
    deadline = time.monotonic() + 20
    while processes_using(temporary) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (processes_using(temporary), list(temporary.iterdir()), Path("m.csv").exists()) == ([], [], False)


def test_every_students_folder_gets_a_row_with_the_cause():
    write("class/ana/solution.py", reference(HEAD))
    for name in ("ben/work.zip", "cai/report.pdf", "dev/solution.py.txt", "flat_eli.zip", "notes.md", "__MACOSX/a.py"):
        write(f"class/{name}", "")
    Path("class/fay").mkdir()
    Path("class/gus").symlink_to("ana")
    subprocess.run(["mkdir", "-p", "class/hal" + "/d" * 1100], check=True)
    done = cli("grade", SUITE, "class", "--csv", "marks.csv")
    subprocess.run(["rm", "-r", "class/hal"], check=True)
    rows = list(csv.DictReader(Path("marks.csv").read_text().splitlines()))
    causes = [
        "",
        "only work.zip",
        "only report.pdf",
        "only solution.py.txt",
        "empty",
        "not Python",
        "symbolic",
        "nested",
    ]
    assert done.returncode == 1
    for row, cause in zip(rows, causes, strict=True):
        assert cause in row["message"]
        assert row["verdict"] == ("invalid" if cause else "pass")


def test_an_unreadable_folder_gets_a_row(monkeypatch):
    write("class/ana/solution.py", "")
    scandir = os.scandir

    def refusing(path):
        if Path(path).name == "ana":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert found_in(Path("class")) == [(Path("class/ana"), "It cannot be read: Permission denied.")]


@pytest.mark.slow
def test_an_interrupted_run_keeps_its_results_and_the_same_command_goes_on():
    paths = write("first.py", reference(HEAD)), write("second.py", "import time; time.sleep(600)")
    arguments = ["grade", SUITE, *paths, "--json", "--jobs", "1", "--csv", "marks.csv"]
    with subprocess.Popen([sys.executable, "-m", "foldspec", *arguments], stdout=subprocess.PIPE) as grading:
        first = json.loads(grading.stdout.readline())
        grading.terminate()
    assert "first.py,," in Path("marks.partial.csv").read_text()
    (journal,) = Path(".foldspec").iterdir()
    journal.write_text(journal.read_text().replace('"notes": []', '"notes": ["kept"]') + "cut sh")
    write("second.py", reference(HEAD))
    found = records(cli(*arguments))
    assert (found["first.py"], found["second.py"]["verdict"]) == (first | {"notes": ["kept"]}, "pass")
    assert sorted(path.name for path in Path().iterdir()) == ["first.py", "marks.csv", "second.py"]


@pytest.mark.parametrize(("table", "status"), [(["--csv", "marks.csv"], 0), ([], 2)])
def test_a_closed_output_loses_nothing(table, status):
    command = [sys.executable, "-m", "foldspec", "grade", SUITE, write("right.py", reference(HEAD)), *table]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as grading:
        grading.stdout.close()
        assert ("output was closed" in grading.stderr.read()) == (not table)
    assert (grading.returncode, Path("marks.csv").exists()) == (status, bool(table))


def test_one_table_that_cannot_be_written_does_not_cost_the_other(monkeypatch):
    monkeypatch.setattr(files, "require_writable", lambda path: None)
    blocked = write("a.py", "") / "marks.csv"
    result = CliRunner().invoke(app, ["grade", str(SUITE), "a.py", "--csv", str(blocked), "--junit", "marks.xml"])
    assert ("cannot write" in str(result.exception), Path("marks.xml").exists()) == (True, True)


def test_json_output_is_json():
    write("samples.jsonl", '{"solution": "", "score": -1e999, "other": NaN}')
    done = cli("grade", SUITE, "samples.jsonl", "--json")
    assert json.loads(done.stdout, parse_constant=pytest.fail)["sample_score"] == "-1e999"
