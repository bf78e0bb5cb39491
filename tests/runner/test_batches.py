"""Calls that are sent ahead, and the messages that carry them."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foldspec.authoring import registry
from foldspec.runner import wire
from foldspec.runner.protocol import Kind
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from helpers import BUCKETS, doing, reference

SIZES = [0, 3, 70_000, 1, 300_001, 5]


def outcomes(campaign, source, requests):
    signature = registry.spec(BUCKETS).signature
    with ProcessSession(campaign.workers.launcher, from_source("solution.py", source), [signature]) as session:
        return list(session.calls(requests))


@pytest.mark.parametrize("piece", [7, 4096, 10**7])
def test_messages_arrive_whole_however_the_stream_is_cut(piece):
    arrays = [np.arange(size, dtype=np.uint8) for size in SIZES]
    stream = b"".join(part for each in arrays for part in wire.encode({"size": each.size}, [each]))
    ours, theirs = socket.socketpair()

    def send():
        with theirs:
            wire.send(theirs, [stream[start : start + piece] for start in range(0, len(stream), piece)])

    with ours, ThreadPoolExecutor(1) as pool:
        pool.submit(send)
        inbox = wire.Inbox(ours)
        messages = [inbox.receive() for _ in arrays]
        with pytest.raises(EOFError):
            inbox.receive()
    for array, (header, payload) in zip(arrays, messages, strict=True):
        assert np.array_equal(*wire.arrays_in(payload, [("uint8", [header["size"]])]), array)


def test_a_crash_among_calls_sent_ahead_is_blamed_on_its_own_call(campaign):
    source = "import os\ncalls = []\n" + doing(BUCKETS, "calls.append(1); len(calls) == 30 and os._exit(3)")
    plain = [trial.request for trial in campaign.plan(BUCKETS).first() if not trial.case.company]
    *before, last = outcomes(campaign, source, plain[:60])
    assert [bool(each.problems) for each in before] == [False] * 29
    assert last.had(Kind.DIED)


def test_more_requests_and_replies_than_a_socket_holds_do_not_block(campaign):
    small = (trial.request for trial in campaign.plan(BUCKETS).small() if trial.is_small)
    request = max(small, key=lambda each: min(each.max_reply, sum(map(len, each.encoded))))
    count = 2**24 // min(request.max_reply, sum(map(len, request.encoded)))
    assert [each.problems for each in outcomes(campaign, reference(BUCKETS), [request] * count)] == [[]] * count
