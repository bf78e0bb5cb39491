"""A callable of the caller's own, run in the caller's process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from time import thread_time
from typing import Any

import numpy as np

from foldspec.definition.signature import CUDA, Signature
from foldspec.runner.inside import devices
from foldspec.runner.inside.calling import Call, Caller
from foldspec.runner.protocol import Outcome, Request
from foldspec.runner.sandbox import limits
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.trace import Trace


class LocalSession:
    def __init__(self, function: Callable[..., Any], signature: Signature, *, traced: bool = False) -> None:
        devices.require(signature.device)
        self._function, self._signature, self._policy = function, signature, Policy(confined=False)
        self.trace, self.cpu_seconds = Trace() if traced else None, self._policy.cpu_seconds
        self.more_memory, self.seconds = 0, 0.0
        self.restart()

    def call(self, request: Request) -> Outcome:
        started = thread_time()
        is_free = request.is_small or self._signature.device == CUDA
        with nullcontext() if is_free else limits.memory_capped(self._policy.memory_bytes + self.more_memory):
            header, results = self._caller.call(Call(self._function, self._signature, request.header, request.arrays))
        self.seconds += thread_time() - started
        return request.outcome(header, {name: np.array(results[name], order="C") for name in results}, self.trace)

    def calls(self, requests: Sequence[Request]) -> Iterator[Outcome]:
        return map(self.call, requests)

    def restart(self) -> None:
        self._caller = Caller(escapes=(KeyboardInterrupt,), traced=self.trace is not None)
