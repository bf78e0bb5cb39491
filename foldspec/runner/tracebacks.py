"""A candidate's exception, without our own frames."""

import traceback
from pathlib import Path

from foldspec.runner.protocol import Kind, Problem

_OURS = (str(Path(__file__).parent), "<frozen ")


def problem_from(kind: Kind, error: BaseException, prefix: str) -> Problem:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OURS)]
    summary = next(line for line in traceback.format_exception_only(error) if not line.startswith(" ")).strip()
    # The first frames are the candidate's own; those between them and the last are a library's.
    shown = frames if len(frames) <= 6 else [*frames[:4], *frames[-2:]]
    return Problem(kind, f"{prefix} {summary[:600]}", "".join(traceback.format_list(shown))[-4000:])
