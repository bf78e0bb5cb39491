import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from foldspec.suites.making import SuiteOptions, write_suite
from foldspec.suites.storage import read_suite
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, HEAD, cli, function_of, mistaken, python, reference, without_mistakes, write


def moved(source):
    return source.replace('structure["labels"]', 'activations["labels"]')


@pytest.mark.slow
def test_students_get_rules_examples_and_a_test_in_the_suites_layout(small_suite):
    assert cli("export", small_suite, "--to", "public", "--out", "handout").returncode == 0
    everything = "".join(path.read_text() for path in Path("handout").iterdir())
    private = [trial.case for trial in read_suite(small_suite).trials if trial.private]
    assert not any(case.name in everything or repr(float(case["hidden"].flat[0])) in everything for case in private[:4])
    assert "torch.erf" not in everything

    (problem,) = map(json.loads, Path("handout/problems.jsonl").read_text().splitlines())
    assert all(clause.rule in problem["prompt"] for clause in read_suite(small_suite).spec.clauses[2:])
    body = moved(reference(HEAD)).split(") -> Tensors:\n")[1].replace("math.sqrt(2)", "2**0.5")
    names = {HEAD: function_of(HEAD, problem["prompt"] + body)}
    call, expected = re.findall(r"(?s)```python\n(.*?)```", Path("handout/README.md").read_text())[:2]
    exec(call, names)
    torch.testing.assert_close(names["result"], eval(expected, names))

    assert "NotImplementedError" in Path("handout/solution.py").read_text()
    write("handout/solution.py", moved(mistaken(HEAD, "lookup-detached")))
    assert "grad.embedding is" in python("handout/test_public.py").stderr
    write("handout/solution.py", problem["prompt"] + body)
    assert python("-m", "pytest", "handout").returncode == 0
    assert "would be lost" in cli("export", small_suite, "--to", "public", "--out", "handout", "--force").stderr


@pytest.mark.slow
def test_the_author_adds_cases_and_chooses_the_public_ones(campaign):
    answers = without_mistakes(campaign.plan(BUCKETS).answers)
    own = [replace(case, name=f"own-{case.name}") for case in campaign.plan(BUCKETS).cases.first[4:6]]
    with pytest.raises(FoldspecError, match="Did you mean one-chain"):
        write_suite(answers, 2, Path("suite"), SuiteOptions(True, own, ["one-chian"]), force=False)
    write_suite(answers, 2, Path("suite"), SuiteOptions(True, own, [own[1].name, "one-chain"]), force=False)
    trials = read_suite(Path("suite")).trials
    assert [trial.case.name for trial in trials if not trial.private] == [own[1].name, "one-chain"]
    assert {own[0].name, "worked-example"} <= {trial.case.name for trial in trials if trial.private}
