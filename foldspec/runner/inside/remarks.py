"""What else a candidate's process can say of a load or a call: what was printed, and what the sandbox refused."""

import sys
from typing import Any, NoReturn

from foldspec.runner.inside import imports
from foldspec.runner.inside.streams import Capture
from foldspec.runner.protocol import Kind
from foldspec.runner.sandbox.policy import Policy

_REFUSED = {
    **dict.fromkeys(("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "os.exec"), "start a process"),
    "socket.getaddrinfo": "use the network",
}


class Remarks:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._printed, self._refused = policy, Capture(), ""
        sys.breakpointhook = _no_debugger
        if policy.confined:
            sys.addaudithook(self._notice)

    def added_to(self, reply: dict[str, Any]) -> dict[str, Any]:
        printed = self._printed.take()
        for problem in reply["problems"]:
            if problem[0] in (Kind.RAISED, Kind.BACKWARD) and (cause := self._cause(problem[1], printed)):
                problem[1] = f"{problem[1].removesuffix('.')}. {cause}"
        self._refused = ""
        return reply | {"printed": printed} if printed else reply

    def _notice(self, event: str, _: object) -> None:
        if event in _REFUSED:
            self._refused = _REFUSED[event]

    def _cause(self, message: str, printed: str) -> str:
        policy = self._policy
        if "ModuleNotFoundError" in message and policy.torch_only:
            return imports.RULE
        # From Python 3.14, a debugger without input exits.
        if "BdbQuit" in message or ("SystemExit" in message and "(Pdb)" in printed):
            return "It started a debugger, and nobody is there to answer it. Remove that line."
        remedy = "" if policy.torch_only else " If you trust it, pass --no-sandbox."
        if self._refused:
            return f"It had tried to {self._refused}, which the sandbox does not allow.{remedy}"
        return (
            f"It ran in the sandbox, which refused that.{remedy}"
            if policy.confined and "PermissionError" in message
            else ""
        )


def _no_debugger(*_: object, **__: object) -> NoReturn:
    raise RuntimeError("breakpoint() was called, and nobody is there to answer a debugger. Remove that line")
