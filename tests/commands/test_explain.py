import json

import numpy as np
import pytest
from typer.testing import CliRunner

from foldspec.authoring import registry
from foldspec.commands.main import app
from foldspec.definition.case_file import case_text, read_cases
from foldspec.runner.protocol import Request
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, EXERCISES, HEAD, ROOT, clauses, cli, mistaken, write

TYPED = json.loads((ROOT / "examples" / "causal_case.json").read_text())


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize("exercise", EXERCISES)
def test_every_exercise_and_clause_is_explained(exercise):
    assert exercise in explain()
    overview = explain(exercise)
    for clause in registry.spec(exercise).clause:
        text = explain(exercise, clause)
        assert clause in overview
        assert "Example:" in text
        assert all(
            each.id in text for each in registry.exercise(exercise).oracle.mistakes.values() if each.clause == clause
        )


@pytest.mark.parametrize("exercise", EXERCISES)
def test_the_starter_has_the_right_interface(fuzz, exercise):
    report = fuzz(explain(exercise, "--starter"))
    assert clauses(report) == ["returns"]
    assert "NotImplementedError" in report.failures[0].message


@pytest.mark.parametrize(("arguments", "meant"), [(["masked_lm_loss"], HEAD), ([HEAD, "reducton"], "reduction")])
def test_a_mistyped_name_gets_a_suggestion(arguments, meant):
    done = cli("explain", *arguments)
    assert done.returncode == 2
    assert f"Did you mean {meant}?" in done.stderr


def test_a_typed_case_is_traced_however_it_was_saved():
    clean = explain("--case", write("clean.json", json.dumps(TYPED)))
    assert "no: its predictor is masked" in clean
    assert "yes: predicted by logits[0, 1]" in clean
    nested = {key: value for key, value in TYPED.items() if key != "hidden"} | {
        "activations": {"hidden": TYPED["hidden"]}
    }
    assert (
        explain("--case", write("my cäse.json", "\ufeff" + json.dumps(nested, indent=1).replace("\n", "\r\n"))) == clean
    )


def test_a_saved_counterexample_is_traced(fuzz):
    failure = fuzz(mistaken(BUCKETS, "token-ignores-chain")).failures[0]
    assert "sentinel, different chain or residue" in explain("--case", failure.case_file)


@pytest.mark.parametrize("exercise", EXERCISES)
def test_a_saved_case_loses_nothing(campaign, exercise):
    cases = campaign.plan(exercise).cases
    for saved in [*cases.first, *cases.small[::4], *cases.large[:6]]:
        (case,) = read_cases(write("case.json", case_text(saved)), registry.specs())
        assert Request(case).header == Request(saved).header
        for part in ("arrays", "cotangents"):
            np.testing.assert_equal(dict(getattr(case, part)), dict(getattr(saved, part)))


def test_the_stored_case_of_format_1_opens_whole():
    earlier, case = read_cases(ROOT / "tests" / "data" / "case-format-1.json", registry.specs())
    assert (earlier.dtype, case.dtype, case.layouts) == ("float64", "float32", {"weight": "sliced"})
    assert case.cotangents["embedding"].tolist() == [[[[1], [2]], [[3], [4]]]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [[0, 1, 2]]}, r"labels: must lie in \[0, 2\)"),
        ({"labels": [[0, 1]]}, "labels: must have shape"),
        ({"labels": [0, 1, 1]}, "labels: must have shape"),
        ({"tokens": [[0.5, 0, 0]]}, "tokens: must hold integers"),
        ({"hidden": [[[1, 0], [0]]]}, "hidden: rows must all"),
        ({"head_bias": [0, float("nan")]}, "head_bias: must be finite"),
        ({"mode": "casual"}, 'mode: breaks this rule: mode is "masked" or "causal"'),
        ({"eps": 0}, "eps is positive"),
        ({"lables": []}, "Did you mean labels"),
        ({"dtype": "float8"}, "dtype: must be"),
        ({"layouts": {"hidden": ["sliced"]}}, "layouts:"),
        ({"format": 3}, "upgrade"),
        ({"frozen": ["labels"]}, "frozen: must list"),
        ({"aliases": {"head_bias": "norm_weight"}}, "aliases: each maps"),
        ({"company": "good"}, "company: must be one of"),
        ({"other_options": {"epsilon": 1}}, "other_options: must be"),
        ({"hidden": {"shape": [1, 3], "repeat": [1]}}, "hidden: must be a nested list, or hold"),
        ({"hidden": {"shape": [1, 10**6, 10**6], "repeat": [1]}}, "hidden: has more than"),
    ],
)
def test_an_invalid_case_names_the_field_and_the_rule(change, message):
    with pytest.raises(FoldspecError, match=message):
        explain("--case", write("case.json", json.dumps(TYPED | change)))


@pytest.mark.parametrize(("text", "message"), [("{'a': True}", "is not JSON"), ('{"eps": 1, "eps": 2}', "given twice")])
def test_a_file_that_is_no_case_says_so(text, message):
    with pytest.raises(FoldspecError, match=message):
        explain("--case", write("case.json", text))


def test_an_endless_file_is_refused():
    with pytest.raises(FoldspecError, match="larger than the limit"):
        explain("--case", "/dev/zero")
