"""One budget of memory decides the jobs and the extra cases, and never a verdict."""

from copy import copy

import pytest

import foldspec
from foldspec.definition import memory
from foldspec.definition.cost import STANDARD, cost
from foldspec.definition.memory import Memory
from foldspec.fuzzing.feedback import Feedback
from foldspec.judging.answers import Answers
from foldspec.judging.examination import Examination
from foldspec.judging.workers import Workers
from foldspec.runner.local import LocalSession
from helpers import HEAD, SUITE, doing, function_of, reference


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("2GB", 2e9),
        (" 2 gb ", 2e9),
        ("2G", 2e9),
        ("1.5GB", 1.5e9),
        ("1,5 GB", 1.5e9),
        ("1500MB", 1.5e9),
        ("4GiB", 2**32),
    ],
)
def test_a_size_is_read_as_users_type_it(text, total):
    assert Memory.parse(text).total == total == Memory.parse(int(total)).total


@pytest.mark.parametrize(
    ("text", "message"), [("2", "a number and a unit"), ("1,500MB", "a number and a unit"), ("500MB", "at least 1GB")]
)
def test_a_size_that_is_ambiguous_or_too_small_is_refused(text, message):
    with pytest.raises(foldspec.FoldspecError, match=message):
        Memory.parse(text)


def test_the_jobs_follow_the_memory_and_not_the_cores(monkeypatch):
    monkeypatch.setattr(memory, "cores", lambda: 128)
    few, many = (Memory.parse(each).jobs_of_fuzz(None) for each in ("2GB", "16GB"))
    assert 2 <= few < 5 < 10 < many < 128
    assert (Memory().jobs(1, STANDARD), Memory.parse("1GB").jobs(8, STANDARD)) == (1, 1)


def test_a_suite_of_small_cases_leaves_room_for_many_jobs():
    with foldspec.Grader(SUITE, jobs=200) as grader:
        assert 16 < grader.jobs < 40


@pytest.mark.parametrize("size", ["1GB", "2GB"])
def test_no_number_in_the_source_takes_an_extra_case_past_the_budget(campaign, size):
    plan, most = campaign.plan(HEAD), Memory.parse(size).for_an_extra_case
    session = LocalSession(function_of(HEAD, reference(HEAD)), plan.exercise.spec.signature, traced=True)
    session.trace.numbers.update([2**20, 2**24])
    feedback = Feedback(plan.cases.space, plan.cases.rng(""), Examination(plan.exercise.spec, session), most)
    assert most / 4 < max(map(cost, feedback.past_numbers(300))) <= most


@pytest.mark.slow
def test_a_pass_says_which_number_needs_more_memory(fuzz):
    report = fuzz(doing(HEAD, "unused = 2**25 + 2**23"), extra=True)
    assert (report.verdict, "No tensor passed 41,943,040 elements" in " ".join(report.notes)) == ("pass", True)


def test_workers_keep_no_more_than_their_share_and_give_the_same_answers(campaign):
    plan = campaign.plan(HEAD)
    cases = [case for case in plan.cases.large if cost(case) < STANDARD / 8][-4:]
    with Workers(campaign.workers.launcher, Memory.parse("1GB")) as workers:
        few = list(Answers(workers, copy(plan.exercise)).trials(cases, at_once=True))
        assert sum(each.peak for each in workers._idle) <= workers.memory.for_references
    for one, other in zip(few, plan.answers.trials(cases), strict=True):
        assert all(each.tobytes() == other.expected.values[x].tobytes() for x, each in one.expected.values.items())
