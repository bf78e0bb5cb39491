"""One submission's sleep, or a full disk, costs no other its turn or its mark."""

import errno
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import foldspec
from foldspec.runner.submission import from_source
from foldspec.support.turns import MOST_PAUSED, Turn, Turns
from helpers import HEAD, SUITE, doing, reference


def test_solutions_that_sleep_hold_no_job(monkeypatch):
    paused, pause = threading.Semaphore(0), Turn.pause
    monkeypatch.setattr(Turn, "pause", lambda turn: (pause(turn), paused.release()))
    with ThreadPoolExecutor(2) as pool, foldspec.Grader(SUITE, jobs=1, cpu_limit=100) as grader:
        sleepers = [pool.submit(grader.submit, doing(HEAD, "import time; time.sleep(600)")) for _ in range(2)]
        assert all(paused.acquire(timeout=120) for _ in sleepers)
        assert grader.submit(reference(HEAD)).passed
        assert not any(each.done() for each in sleepers)


def test_only_so_many_can_pause():
    turns = Turns(1)
    held = [Turn(turns, is_alone=False) for _ in range(MOST_PAUSED + 1)]
    for turn in held:
        turns.enter(turn)
        turn.pause()
    assert [turn.is_paused for turn in held] == [True] * MOST_PAUSED + [False]


def test_a_full_temporary_folder_is_no_verdict_and_a_claim_of_one_is(marker, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    submission = from_source("a", f"raise OSError({errno.ENOSPC}, {os.strerror(errno.ENOSPC)!r})\n{reference(HEAD)}")
    assert marker.grade(submission).verdict == "invalid"
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(foldspec.FoldspecError, match="cannot write to the temporary folder"):
        marker.grade(submission)
