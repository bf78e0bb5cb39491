"""A candidate's process: it confines itself, and only then receives the source."""

import difflib
import os
import pwd
import random
import signal
import socket
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy.random
import torch

from foldspec import api
from foldspec.runner import imports, interface, limits, loading, readable, wire
from foldspec.runner.calling import Caller
from foldspec.runner.confinement import Confinement, die_with_parent
from foldspec.runner.policy import LOAD_TIME, Policy
from foldspec.runner.protocol import Kind, Problem, requested_arrays
from foldspec.runner.tracebacks import problem_from
from foldspec.spec.case import Arrays


@dataclass(frozen=True)
class Surroundings:
    """What the template works out once for all of its children."""

    policy: Policy
    packages: frozenset[str]
    hidden: set[Path]
    confinement: Confinement | None

    @staticmethod
    def of(policy: Policy, packages: frozenset[str]) -> "Surroundings":
        hidden = readable.secrets(policy.hidden)
        if not policy.confined:
            return Surroundings(policy, packages, hidden, None)
        paths = (
            readable.torch_and_standard_library(packages, hidden)
            if policy.torch_only
            else readable.installed_packages(hidden)
        )
        # The import system lists each folder on the path.
        listable = [Path(entry) for entry in sys.path if Path(entry).is_dir()]
        return Surroundings(policy, packages, hidden, Confinement(paths, listable))


def serve(channel: socket.socket, around: Surroundings, scratch: Path, folder: str | None) -> None:
    try:
        _settle(around, scratch, folder)
    except Exception as error:
        wire.send(channel, wire.encode({"fault": f"{type(error).__name__}: {error}"}))
        return
    wire.send(channel, wire.encode({}))
    functions: dict[str, Any] = {}
    caller, seconds = Caller(), around.policy.cpu_seconds
    while True:
        header, payload = wire.receive(channel)
        # Unhandled, the timer's signal ends the process even inside a torch kernel.
        signal.setitimer(signal.ITIMER_PROF, seconds * header.get("slowness", LOAD_TIME))
        if "cells" in header:
            caller, (functions, reply) = Caller(traced=header["traced"]), _load(header, around.policy)
            wire.send(channel, wire.encode(reply))
        else:
            _answer(channel, *caller.call(functions[header["function"]], header, requested_arrays(header, payload)))


def _answer(channel: socket.socket, reply: dict[str, Any], results: Arrays) -> None:
    try:
        parts = wire.encode(reply | {"results": list(results)}, results.values())
    except MemoryError as error:
        problem = problem_from(Kind.RAISED, error, "Sending its results raised")
        parts = wire.encode(reply | {"problems": [problem.as_list()], "results": []})
    wire.send(channel, parts)


def _settle(around: Surroundings, scratch: Path, folder: str | None) -> None:
    policy = around.policy
    os.setsid()
    os.chdir(scratch)
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    os.environ.setdefault("HOME", str(scratch))
    if policy.confined or policy.torch_only:
        os.environ |= {"HOME": str(scratch), "USER": "candidate"}
    limits.apply(policy.cpu_seconds, policy.memory_bytes)
    account = pwd.getpwnam(policy.user) if policy.user else None
    own = [Path(folder)] if folder and not policy.torch_only else []
    sys.path[:0] = map(str, own)
    if around.confinement:
        # The scratch folders of other candidates may lie inside this one's own folder.
        around.confinement.restrict_files(scratch, readable.without(own, around.hidden | {scratch.parent}), own)
    if account:
        os.chown(scratch, account.pw_uid, account.pw_gid)
        os.setgroups([])
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
        limits.forbid_processes()
    # After the change of user, which would undo it.
    die_with_parent()
    if around.confinement:
        around.confinement.restrict_calls()
    if policy.torch_only:
        imports.restrict_to(around.packages)
    api.inside_candidate = True
    sys.dont_write_bytecode = True
    # So that a solution which draws random numbers fails alike on every run.
    random.seed(0)
    numpy.random.seed(0)
    torch.default_generator.manual_seed(0)


def _load(header: dict[str, Any], policy: Policy) -> tuple[dict[str, Any], dict[str, Any]]:
    sys.argv = [header["path"]]
    try:
        module = loading.load(header["path"], header["cells"], notebook=header["notebook"])
    except BaseException as error:
        return {}, {"problems": [_load_problem(error, policy).as_list()]}
    functions = {name: vars(module)[name] for name in header["interfaces"] if name in vars(module)}
    defined = {name: interface.mismatch(functions[name], name, *header["interfaces"][name]) for name in functions}
    problems = [] if functions else [_absence(module, list(header["interfaces"])).as_list()]
    return functions, {"problems": problems, "defined": defined}


def _load_problem(error: BaseException, policy: Policy) -> Problem:
    if isinstance(error, SyntaxError) and error.lineno:
        message = f"{Path(error.filename or '').name}, line {error.lineno}: {type(error).__name__}: {error.msg}"
        return Problem(Kind.RAISED, message[:600], f"  {(error.text or '').strip()[:200]}")
    problem = problem_from(Kind.RAISED, error, "Loading it raised")
    if isinstance(error, ModuleNotFoundError) and policy.torch_only:
        return replace(problem, message=f"{problem.message}. {imports.RULE}")
    if isinstance(error, SystemExit):
        return replace(problem, message=f'{problem.message}. Put code that exits under `if __name__ == "__main__":`.')
    if isinstance(error, PermissionError) and policy.confined and not policy.torch_only:
        return replace(problem, message=f"{problem.message}. It ran confined; if you trust it, pass --no-sandbox.")
    return problem


def _absence(module: ModuleType, wanted: list[str]) -> Problem:
    own = [name for name, value in vars(module).items() if callable(value)]
    close = [match for name in wanted for match in difflib.get_close_matches(name, own, n=1)]
    hint = f" Is {close[0][:80]} a misspelling?" if close else ""
    return Problem(Kind.MALFORMED, f"It defines no function named {' or '.join(wanted)}.{hint}")
