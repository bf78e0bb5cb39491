"""What a candidate's process does to itself before it receives any source."""

import os
import random
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy.random
import torch

from foldspec.definition.signature import CUDA
from foldspec.runner.inside import compiling, devices, imports, loading
from foldspec.runner.sandbox import confinement, limits, readable
from foldspec.runner.sandbox.policy import CANDIDATE_MARK, Policy


@dataclass(frozen=True)
class Surroundings:
    """Worked out once for all of a fork server's children. Each guard that the system has is applied."""

    policy: Policy
    packages: frozenset[str]
    hidden: set[Path]
    files: confinement.FileGuard | None
    calls: confinement.CallGuard | None

    @staticmethod
    def of(policy: Policy, packages: frozenset[str]) -> "Surroundings":
        hidden, files = readable.secrets(policy.hidden), None
        if policy.confined and not confinement.obstacle_to_files():
            paths = (
                readable.torch_and_standard_library(packages, hidden)
                if policy.torch_only
                else readable.installed_packages(hidden)
            )
            # The import system lists each folder on the path.
            files = confinement.FileGuard(paths, [Path(entry) for entry in sys.path if Path(entry).is_dir()])
        calls = confinement.CallGuard() if policy.confined and not confinement.obstacle_to_calls() else None
        return Surroundings(policy, packages, hidden, files, calls)

    def enter(self, scratch: Path, folder: str | None, more_memory: int) -> str:
        """Returns the name of the package that the candidate's file is in."""
        policy = self.policy
        os.chdir(scratch)
        os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
        os.environ.setdefault("HOME", str(scratch))
        os.environ[CANDIDATE_MARK] = "1"
        if policy.confined or policy.torch_only:
            os.environ |= {"HOME": str(scratch), "USER": "candidate"}
        if policy.has_a_gpu:
            # CUDA maps many gigabytes, and its compilers need files and time.
            devices.require(CUDA)
        else:
            limits.apply(policy.cpu_seconds, policy.memory_bytes + more_memory)
        top, package = loading.open_neighbours(Path(folder)) if folder and not policy.torch_only else (None, "")
        account = _account(policy.user) if policy.user else None
        if self.files:
            own = [top] if top else []
            listable = [*own, *(each.parent for each in own if str(each.parent) in sys.path)]
            # The scratch folders of other candidates may lie inside this one's own folder.
            self.files.enter(scratch, readable.without(own, self.hidden | {scratch.parent}), listable)
        if account:
            _become(*account, scratch)
        # After the change of user, which would undo it.
        confinement.die_with_parent()
        if self.calls:
            self.calls.enter()
        if policy.torch_only:
            imports.restrict_to(self.packages)
        compiling.hold_back(may_start_compilers=not policy.confined and not policy.torch_only)
        sys.dont_write_bytecode = True
        # So that a solution which draws random numbers fails alike on every run.
        random.seed(0)
        numpy.random.seed(0)
        torch.default_generator.manual_seed(0)
        return package


def _account(name: str) -> tuple[int, int]:
    import pwd

    return pwd.getpwnam(name)[2:4]


def _become(user: int, group: int, scratch: Path) -> None:
    os.chown(scratch, user, group)
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    limits.forbid_processes()
