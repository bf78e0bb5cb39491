import json
import re
import shutil
from itertools import islice
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from safetensors.numpy import load

import faults
from foldspec.authoring import registry
from foldspec.definition.mistake import Mistake
from foldspec.generation.stages import STAGES
from foldspec.grading.marking import Marker
from foldspec.runner.submission import from_source
from foldspec.suites import choosing, entries, making, storage
from foldspec.suites.auditing import caught_twice
from foldspec.support import files
from foldspec.support.errors import FoldspecError
from helpers import (
    EXERCISES,
    FORMAT_1,
    FORMAT_2,
    HEAD,
    ROOT,
    SUITE,
    cli,
    mistaken,
    python,
    records,
    reference,
    with_oracle,
    write,
)

SCHEMA = json.loads((ROOT / "docs" / "suite.schema.json").read_text())


@pytest.mark.slow
def test_a_new_suite_is_strong_and_within_its_limits():
    # The guide's examples make one for the buckets.
    exercise = HEAD
    assert cli("generate", exercise, "--out", "my suite", "--seed", 918273645).returncode == 0
    text = Path("my suite/manifest.json").read_text()
    manifest = json.loads(text)
    jsonschema.validate(manifest, SCHEMA)
    assert "918273645" not in text
    private = [case for case in manifest["cases"] if not case["public"]]
    assert sum(case["drawn"] for case in private) > len(private) / 2
    assert sum(path.stat().st_size for path in Path("my suite").iterdir()) <= 50e6
    assert [case["name"] for case in manifest["cases"] if case["public"]] == list(registry.spec(exercise).examples)

    audit = json.loads(cli("audit", "my suite", "--json").stdout)
    assert audit["mistakes"].keys() == registry.exercise(exercise).oracle.mistakes.keys()
    assert (audit["missed_by_drawn"], caught_twice(audit)) == ([], len(audit["mistakes"]))
    assert "last-tile-skipped" in audit["missed_by_public"]
    assert all(counts["private"] for counts in audit["clauses"].values())

    wrong = write("wrong.py", faults.AT_SIZE["unscaled_blocks"][1])
    graded = records(cli("grade", "my suite", wrong, "--json", "--no-diagnosis"))
    assert [failure["clause"] for failure in graded[wrong.name]["failures"]] == ["token-loss"]

    exported = cli("export", "my suite", "--to", "gradescope", "--out", "autograder.zip").stdout
    assert "To fit Gradescope's default container, it leaves out" in exported
    assert "C=4227" in exported
    # Its cases take about as much as a suite may hold, so that some seeds lose one or two that others repeat.
    assert re.fullmatch(
        r"(To fit its size, the suite leaves out [0-9]{1,2} bulky cases?\.)?", "".join(manifest["notes"])
    )


@pytest.mark.slow
def test_every_report_of_a_small_suite_says_so(small_suite):
    shutil.copytree(small_suite, "suite")
    assert all(trial.is_small for trial in storage.read_suite(Path("suite")).trials)
    right = reference(HEAD).replace('structure["labels"]', 'activations["labels"]')
    paths = [write(name, source) for name, source in {"right.py": right, "empty.py": ""}.items()]
    done = cli("grade", "suite", *paths, "--csv", "marks.csv", "--junit", "marks.xml")
    for text in (done.stdout, Path("marks.csv").read_text(), Path("marks.xml").read_text()):
        assert text.count("made with --small") == 2
    assert "made with --small" in cli("export", "suite", "--to", "pytest", "--out", "exported").stdout
    assert "made with --small" in python("exported", "right.py").stdout


@pytest.mark.parametrize("exercise", EXERCISES)
def test_a_stored_trial_makes_the_same_call_and_keeps_its_answer(campaign, exercise):
    for trial in [*campaign.plan(exercise).small(), *islice(campaign.plan(exercise).large(), 12)][::3]:
        sketched = entries.sketched(trial, 0)
        entry, parts = entries.stored(sketched)
        again = entries.restored(trial.spec, json.loads(json.dumps(entry)) | {"clauses": []}, parts, {})
        assert again.request.header == sketched.request.header
        for name, values in {**trial.case.arrays, **trial.case.cotangents}.items():
            found = {**again.case.arrays, **again.case.cotangents}[name]
            assert found.dtype == values.dtype
            assert np.array_equal(found, values)
        for part in ("values", "tolerances"):
            np.testing.assert_equal(dict(getattr(again.expected, part)), dict(getattr(sketched.expected, part)))


def test_equal_tensors_are_stored_once_and_read_for_each_case(small_suite):
    suite, held = storage.read_suite(small_suite), load((small_suite / storage.TENSORS).read_bytes())
    cases = {trial.case.name: trial.case for trial in suite.trials}
    inputs = {name: first for name, first in suite.manifest["copies"].items() if "/input/" in name}
    assert inputs
    assert held.keys().isdisjoint(inputs)
    for name, first in inputs.items():
        case, _, tensor = name.split("/")
        stored = cases[case].stored[tensor]
        assert np.array_equal(getattr(stored, "pattern", stored), held[first])


def test_a_stored_value_hardly_moves_and_its_tolerance_is_never_tighter_and_hardly_wider(campaign):
    for trial in campaign.plan(HEAD).first():
        stored = entries.sketched(trial, 0).expected
        for name in trial.expected.tolerances.keys() - stored.sketches.keys():
            own, kept = trial.expected.tolerances[name], stored.tolerances[name]
            assert (own <= kept).all()
            assert (kept <= own * (1 + 2**-7) + 1e-19 * own.max()).all()
            assert (np.abs(stored.values[name] - trial.expected.values[name]) <= own / 16).all()


def test_the_stored_suite_of_format_1_opens_whole_and_grades(marker):
    suite = storage.read_suite(FORMAT_1)
    assert [trial.private for trial in suite.trials] == [False] * 7 + [True] * 13
    held = {trial.case.name: {**entries.stored(trial)[1], "region": {}} for trial in suite.trials}
    tensors, copies = storage.pack(held)
    packed = load(tensors) | {name: load(tensors)[first] for name, first in copies.items()}
    np.testing.assert_equal(packed, load((FORMAT_1 / storage.TENSORS).read_bytes()))
    strided = next(trial.case for trial in suite.trials if trial.case.name.startswith("sliced"))
    assert strided.arguments()["structure"]["labels"].stride() == (30, 2)
    assert "The public cases alone would let through" in cli("audit", FORMAT_1).stdout
    sources = reference(HEAD), mistaken(HEAD, "tanh-gelu")
    assert [Marker(marker.launcher, suite).grade(from_source("a", x)).verdict for x in sources] == ["pass", "fail"]


def test_the_stored_suite_of_format_2_opens_whole_and_gains_real_sizes(marker):
    suite = storage.read_suite(FORMAT_2)
    tensors, copies = storage.pack({x.case.name: entries.stored(x)[1] for x in suite.trials})
    stored = load((suite.folder / storage.TENSORS).read_bytes())
    assert load(tensors).keys() | copies.keys() == stored.keys() | suite.manifest["copies"].keys()
    source = "def running_total(x):\n    if len(x) > {}:\n        raise MemoryError\n    return x.cumsum(0)"
    right, short = (Marker(marker.launcher, suite).grade(from_source("a", source.format(x))) for x in (10**9, 1000))
    assert (right.score, right.points["real-sizes"]) == (1, [4, 4])
    assert (short.verdict, short.points["real-sizes"]) == ("incomplete", [0, 4])


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (storage.TENSORS, lambda content: content[:-1], "tensors.safetensors is cut short or altered"),
        (storage.TENSORS, lambda content: content[:-1] + b"\xff", "tensors.safetensors is cut short or altered"),
        (storage.TENSORS, None, "cannot read tensors.safetensors"),
        (storage.MANIFEST, None, "cannot read manifest.json"),
        (storage.MANIFEST, lambda content: content[:500], "manifest.json is cut short"),
        (storage.MANIFEST, lambda content: b"[]", "not a suite's manifest"),
        (storage.MANIFEST, lambda content: content.replace(b'"public": false', b'"public": true'), "checksum"),
        (storage.MANIFEST, lambda content: content.replace(b'"format": 2', b'"format": 3'), "upgrade foldspec"),
    ],
)
def test_a_damaged_or_newer_suite_is_refused(name, change, cause):
    path = Path(shutil.copytree(SUITE, "suite"), name)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    done = cli("audit", "suite")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_manifest_saved_on_windows_still_opens():
    path = Path(shutil.copytree(SUITE, "suite"), storage.MANIFEST)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert len(storage.read_suite(Path("suite")).trials) == 20


def test_nothing_is_replaced_unasked_and_never_a_users_own_files():
    shutil.copytree(SUITE, "suite")
    assert "--force" in cli("generate", HEAD, "--out", "suite").stderr
    notes = write("suite/notes.txt", "mine")
    assert "notes.txt" in cli("generate", HEAD, "--out", "suite", "--force").stderr
    assert notes.exists()


def test_an_interrupted_write_leaves_the_old_folder():
    old = write("suite/manifest.json", "old")
    with pytest.raises(KeyboardInterrupt), files.replacing(Path("suite")) as staged:
        write(staged / "manifest.json", "new")
        raise KeyboardInterrupt
    assert (old.read_text(), [path.name for path in Path().iterdir()]) == ("old", ["suite"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"mistakes": {"harmless": Mistake("harmless", "logits", ["A hint."], [{}])}},
            "no case catches the known mistake",
        ),
        (
            {"solutions": {"reference": reference(HEAD), "fused": mistaken(HEAD, "tanh-gelu")}},
            "the right solution fused fails",
        ),
    ],
)
def test_no_suite_is_written_that_would_misjudge_a_known_solution(campaign, monkeypatch, changes, cause):
    monkeypatch.setitem(STAGES, "small", [])
    monkeypatch.setattr(choosing, "_MORE_MEDIUM", 1)
    answers = with_oracle(campaign.plan(HEAD).answers, **{"mistakes": {}} | changes)
    with pytest.raises(FoldspecError, match=f"no suite was written: {cause}"):
        making.write_suite(answers, 1, Path("suite"), making.SuiteOptions(small=True), force=False)
    assert not list(Path().iterdir())
