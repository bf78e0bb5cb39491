"""How much confinement a user asks for, and what is then left unprotected."""

from typing import Literal

from foldspec.runner.sandbox import confinement
from foldspec.support.errors import FoldspecError

# All guards, none, or whichever the system has.
Sandbox = bool | Literal["partial"]

_READING = "read your files, among them any suite and other submissions"
_WRITING = "change or delete your files"
_TRUNCATING = "empty your files"
_CALLING = "use the network, start and signal processes, and change your files' permissions"


def chosen(*, no_sandbox: bool, partial_sandbox: bool) -> Sandbox:
    if no_sandbox and partial_sandbox:
        raise FoldspecError("give --no-sandbox or --partial-sandbox, and not both")
    return "partial" if partial_sandbox else not no_sandbox


def require(sandbox: Sandbox) -> None:
    """Raises unless the system has what is asked for. A partial sandbox needs at least one guard."""
    if sandbox not in (True, False, "partial"):
        raise FoldspecError(f'sandbox is True, False or "partial", and not {sandbox!r}')
    if not sandbox or not (reason := confinement.obstacle()):
        return
    if not _has_a_guard():
        raise FoldspecError(
            f"submissions cannot be confined here: {reason}. Grade on Linux, in a virtual machine if need be, or "
            "with `foldspec export --to gradescope`. If you trust them, pass --no-sandbox."
        )
    if sandbox != "partial":
        raise FoldspecError(
            f"submissions cannot be fully confined here: {reason}. --partial-sandbox keeps the guard that there is, "
            f"and a submission can then {_exposure(sandbox)}. If you trust them, --no-sandbox drops both."
        )


def warning(sandbox: Sandbox) -> str | None:
    """What a candidate can do that a full sandbox would refuse."""
    if not sandbox:
        is_partial = confinement.obstacle() and _has_a_guard()
        advice = " This system has one guard, which `fuzz` and `grade --partial-sandbox` keep." if is_partial else ""
        return f"with --no-sandbox, a candidate can {_exposure(sandbox)}.{advice}"
    reason = confinement.obstacle()
    return f"candidates are not fully confined: {reason}. One can {_exposure(sandbox)}." if reason else None


def _has_a_guard() -> bool:
    return not confinement.obstacle_to_files() or not confinement.obstacle_to_calls()


def _exposure(sandbox: Sandbox) -> str:
    open_calls = [_CALLING] if not sandbox or confinement.obstacle_to_calls() else []
    if not sandbox or confinement.obstacle_to_files():
        return "; ".join([_READING, _WRITING, *open_calls])
    return "; ".join(open_calls if confinement.landlock_stops_truncation() else [_TRUNCATING, *open_calls])
