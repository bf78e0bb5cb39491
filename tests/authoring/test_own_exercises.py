"""Exercises from files: right solutions pass, mistakes are caught, and every command serves them."""

import json
import os
import shutil
import sys
import zipfile
from functools import cache
from pathlib import Path
from subprocess import run

import numpy as np
import pytest

from benchmarks.solutions import EXAMPLES, corpus, named
from foldspec import Grader
from foldspec.authoring import registry
from foldspec.definition.case import Case
from foldspec.generation.stages import BY_NAME, StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import violations
from foldspec.judging.expecting import trial_here, trials_here
from foldspec.judging.reference_service import function_in
from foldspec.mistakes.variants import variants_of
from foldspec.runner.local import LocalSession
from foldspec.suites.entries import sketched
from foldspec.suites.making import SuiteOptions, write_suite
from foldspec.support.errors import FoldspecError
from helpers import ROOT, cli, python, records, write

ZOO = ROOT / "tests" / "data" / "exercises.py"
SHAPES = {
    "rotary": "B N 2*D",
    "transition": "B H",
    "cross_attention": "B N E",
    "smoothed_loss": "",
    "neighbours": "B N min(N,k)",
    "dihedrals": "B N",
    "sinusoids": "B L width",
    "logarithmic_buckets": "N N",
    "pooled_convolution": "B K",
    "banned_logits": "B V",
    "frame_error": "",
    "group_statistics": "groups C",
    "moving_average": "B L",
}


@cache
def tried(name):
    exercise = registry.exercise(f"{ZOO}::{name}" if name in SHAPES else named(name))
    cases = StandardCases(exercise, 1)
    chosen = (
        case
        for case in (
            *cases.first,
            *([] if name in SHAPES and "attention" not in name else cases.of(BY_NAME["combinations"])),
        )
        if case.elements < 3000
    )
    return exercise, list(trials_here(exercise, chosen))


def failed_cases(name, source):
    exercise, trials = tried(name)
    session = LocalSession(function_in(source, name, exercise.file), exercise.spec.signature)
    return (trial.case.name for trial in trials if violations(trial, session.call(trial.request)))


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.slow
def test_shapes_are_found_right_solutions_pass_and_the_mistake_is_caught(name):
    exercise, _ = tried(name)
    assert " ".join(exercise.spec.signature.outputs[0].axes) == SHAPES[name]
    assert [case for source in exercise.oracle.solutions.values() for case in failed_cases(name, source)] == []
    (variant,) = variants_of(exercise.oracle.reference, exercise.oracle.mistakes)
    assert any(failed_cases(name, variant.source))


def test_the_examples_are_short():
    assert [name for name in EXAMPLES if len(Path(named(name)).read_text().splitlines()) > 40] == []


@pytest.mark.parametrize("name", ["distogram", "packed_positions", "pair_bias_attention"])
@pytest.mark.slow
def test_an_example_judges_its_first_batch(name):
    # Only small cases run here, and a mistake of tiles needs large ones.
    batch = [x for x in corpus(name) if x.batch == "a" and x.kind != "subtle" and "tile" not in x.mistake]
    assert [each.name for each in batch if any(failed_cases(name, each.solution)) == (each.kind == "right")] == []


@pytest.mark.slow
def test_a_finite_mask_fails_attention():
    reference = tried("pair_bias_attention")[0].oracle.reference
    for fill in ("1e4", "1e9"):
        assert any(failed_cases("pair_bias_attention", reference.replace("torch.inf", fill)))


@pytest.mark.slow
def test_a_new_exercise_with_every_step_serves_every_command(tmp_path):
    assert cli("new", "masked_mean").returncode == 0
    assert "already exists" in cli("new", "masked_mean").stderr
    head, _, steps = Path("masked_mean.py").read_text().partition("to use one.\n")
    # As an editor on Windows might save it, in a folder of its own.
    text = "\ufeff" + head + "\n" + "".join(line[2:] + "\n" for line in steps.splitlines())
    file = write("my exercises/mëan.py", text.replace("\n", "\r\n"))
    Path("masked_mean.py").unlink()
    start = "def masked_mean(x, mask, scale=1.0):\n    return scale * (x * mask[..., None]).sum(1) / "
    peek = f"open({str(file.resolve())!r})\n"
    sources = {
        "right.py": start + "mask.sum(1, keepdim=True).clamp(min=1)",
        "wrong.py": start + "x.shape[1]",
        "nan.py": start + "mask.sum(1, keepdim=True)",
        "peeks.py": peek + start + "mask.sum(1, keepdim=True).clamp(min=1)",
    }
    paths = [write(file.parent / name, source) for name, source in sources.items()]

    fuzzed = records(cli("fuzz", *paths, "--exercise", file, "--json", "--hints", 2))
    assert fuzzed["wrong.py"]["diagnosis"]["hint"].endswith("not by L.")
    failure = fuzzed["nan.py"]["failures"][0]
    assert "empty-rows" in python(failure["script"]).stderr
    assert "Steps of the reference" in cli("explain", file, "--case", failure["case_file"]).stdout
    assert "## Common mistakes" in cli("explain", file, "--page", "--hints").stdout

    assert cli("generate", file, "--out", "suite", "--small", "--case", failure["case_file"]).returncode == 0
    audit = json.loads(cli("audit", "suite", "--json").stdout)
    assert len(audit["mutants"]) > 20
    assert (audit["missed"], len(audit["survivors"]) < 4) == ([], True)
    shutil.move(file, "elsewhere.txt")
    graded = records(cli("grade", "suite", *paths, "--json"))
    assert graded["wrong.py"]["diagnosis"]["further_hints"] == ["Divide by the number of real positions, not by L."]
    for found in (fuzzed, graded):
        assert [found[name]["verdict"] for name in sources] == ["pass", "fail", "fail", "invalid"]
        assert found["wrong.py"]["diagnosis"]["mistake"] == "mean-over-padding"
        assert found["nan.py"]["failures"][0]["clause"] == "empty-rows"

    cli("export", "suite", "--to", "public", "--out", "public")
    write("public/solution.py", sources["right.py"])
    assert python("public/test_public.py").returncode == 0
    cli("export", "suite", "--to", "gradescope", "--out", "autograder.zip")
    with zipfile.ZipFile("autograder.zip") as archive:
        archive.extractall("autograder/source")
    write("autograder/submission/nan.py", sources["nan.py"])
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    run(["bash", "autograder/source/run_autograder"], env=environment, check=True)
    tests = json.loads(Path("autograder/results/results.json").read_text())["tests"]
    assert 0 < sum(test["score"] for test in tests) == pytest.approx(10 * graded["nan.py"]["score"], abs=1e-3)


@pytest.mark.slow
def test_a_seed_fixes_a_suite_and_a_survivor_can_be_called_equivalent():
    source = (
        "import foldspec\n@foldspec.exercise({'x': foldspec.Index('N', below=9)})\n"
        "def f(x):\n    return x.clamp(min=-5) * 2\n"
    )

    def generate(*options):
        assert cli("generate", "f.py", "--out", "suite", "--force", "--small", *options).returncode == 0
        return Path("suite/tensors.safetensors").read_bytes(), json.loads(cli("audit", "suite", "--json").stdout)

    write("f.py", source)
    tensors, audit = generate("--seed", 1)
    assert "x.clamp(min=-5)  ->  x" in [audit["mutants"][name]["change"] for name in audit["survivors"]]
    write(
        "f.py",
        "\n" + source + "".join(f"f.equivalent({name!r}, 'No id is negative.')\n" for name in audit["survivors"]),
    )
    again, audit = generate("--seed", 1)
    assert (again, audit["survivors"]) == (tensors, [])
    assert generate()[0] != tensors


@pytest.mark.parametrize(
    ("name", "solution", "stage"),
    [("pair_bias_attention", "b_subtle_08", "masked-tiles"), ("packed_positions", "b_subtle_14", "real")],
)
def test_a_stage_catches_what_pairs_of_levels_miss(name, solution, stage):
    exercise, source = tried(name)[0], next(each.solution for each in corpus(name) if each.name == solution)
    session = LocalSession(function_in(source, name, exercise.file), exercise.spec.signature)
    trials = (trial_here(exercise, case) for case in StandardCases(exercise, 1).of(BY_NAME[stage]))
    assert any(violations(trial, session.call(trial.request)) for trial in trials if trial)


def test_a_sketched_result_is_blamed_on_the_clause_of_its_wrong_elements():
    source = (
        "import foldspec\n@foldspec.exercise({'x': foldspec.Float('N'), 'keep': foldspec.Mask('N')})\n"
        "def f(x, keep):\n    return x * keep\n"
        "f.clause('dropped', 'A dropped element is 0.', where=lambda keep: ~keep)\n"
    )
    exercise, rng = registry.exercise(write("f.py", source)), np.random.default_rng(0)
    case = Case(exercise.spec.signature, {"x": rng.normal(size=50_000), "keep": rng.random(50_000) < 0.7}, {})
    trial = sketched(trial_here(exercise, case), 0)
    outcome = LocalSession(lambda x, keep: x * 1, exercise.spec.signature).call(trial.request)
    assert trial.expected.sketches
    assert {each.clause for each in violations(trial, outcome)} == {"dropped"}


def test_only_floats_that_stand_for_a_range_get_values_between_them():
    source = (
        "import foldspec\n@foldspec.exercise({'x': foldspec.Float('N')}, {'a': [0.1, 1.0], 'p': [1.0, 2.0]})\n"
        "def f(x, a=0.0, p=0.5):\n    return x * a + p\n"
    )
    levels = [[*each.levels] for each in registry.exercise(write("f.py", source)).generator.options]
    assert levels == [["0.0", "0.1", "1.0", "0.037", "0.43"], ["0.5", "1.0", "2.0"]]


def test_calibrated_tolerances_see_a_leak_into_a_masked_zero():
    source = "import foldspec\n@foldspec.exercise({'x': foldspec.Float('N'), 'keep': foldspec.Mask('N')})\n"
    source += "def f(x, keep):\n    return (x + 1).where(keep, 0)\n"
    found = []
    for step in ("", "f.calibrated()"):
        exercise = registry.exercise(write(f"f{len(step)}.py", source + step))
        trial = trial_here(exercise, Case(exercise.spec.signature, {"x": np.ones(2), "keep": np.array([True, False])}))
        leaky = LocalSession(lambda x, keep: (x + 1).where(keep, 1e-20), exercise.spec.signature)
        found.append(bool(violations(trial, leaky.call(trial.request))))
    assert found == [False, True]


@pytest.mark.slow
def test_given_its_exercise_grading_also_says_when_a_solution_goes_wrong(campaign):
    source = (
        "import foldspec\nfrom near import TWO\nTIMES = float(TWO)\n"
        "@foldspec.exercise({'x': foldspec.Float('N')}, {'flip': [True]})\n"
        "def f(x, flip=False):\n    return (x.flip(0) if flip else x) * TIMES\n"
        "f.mistake('thrice', 'Count.', {'* TIMES': '* 3'})\nf.without_mutants()\n"
    )
    write("near.py", "TWO = 2")
    file = write("f.py", source)
    write_suite(Answers(campaign.workers, registry.exercise(file)), 1, Path("s"), SuiteOptions(small=True), force=False)
    reports = []
    for exercise in (None, file):
        with Grader("s", exercise=exercise) as grader:
            reports.append(grader.submit("def f(x, flip=False):\n    return 2 * x"))
    assert [each.verdict for each in reports] == ["fail", "fail"]
    assert ["only when flip is" in " ".join(each.observations) for each in reports] == [False, True]
    with pytest.raises(FoldspecError, match="differs from the one that s was made of"):
        Grader("s", exercise=write("g.py", source.replace("'N'", "'B N'")))
