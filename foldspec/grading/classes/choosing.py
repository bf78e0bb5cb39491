"""Which of a student's files is the solution."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from foldspec.grading.classes.trees import File, Unreadable
from foldspec.grading.classes.versions import latest_versions
from foldspec.runner.submission import MAX_NOTEBOOK_BYTES, MAX_SOURCE_BYTES, Submission

MOST_CODE_FILES, _MAX_CODE_BYTES = 300, 2**28
_MAX_MODULE_BYTES, _MOST_RIVALS = 2**23, 4
_OLD = frozenset(["old", "older", "backup", "bak", "draft", "drafts", "previous", "archive", "scratch"])
_OLD |= {"starter", "template", "test", "tests"}
_NEW = frozenset(["final", "new", "latest", "fixed", "resubmission", "resubmit", "resubmitted"])


class _Code(NamedTuple):
    file: File
    content: bytes


def submission_from(files: list[File], exercise: str) -> Submission:
    files, superseded = latest_versions(files)
    code, obstacles = _read(files)
    defines = re.compile(rf"def\s+{exercise}\s*\(".encode())
    likely = [x for x in code if defines.search(x.content)] or [x for x in code if exercise.encode() in x.content]
    if not likely and (len(code) != 1 or obstacles):
        return Submission("submission", unreadable=_why_none(files, code, obstacles, exercise))
    candidates = likely or code
    chosen = _narrowed(candidates, exercise)
    made = [_submission(each, code) for each in chosen]
    notes = [f"It was not opened: {each}." for each in obstacles[:3]]
    if len(made) > 1:
        names = ", ".join(each.name for each in made[:10])
        message = f"It is not clear which file is meant: {exercise} is defined in each of {names}. Hand in one alone."
        return Submission(
            "submission",
            unreadable=message,
            notes=tuple(notes),
            rivals=tuple(made) if len(made) <= _MOST_RIVALS else (),
        )
    earlier = superseded.get(chosen[0].file.shown, [])
    notes += (
        [f"{made[0].name} counts as the latest, and was marked in place of {', '.join(earlier)}."] if earlier else []
    )
    others = [each.file.shown for each in candidates if each is not chosen[0]]
    notes += [f"{made[0].name} was marked, and not {', '.join(others[:5])}."] if others else []
    return replace(made[0], notes=tuple(notes))


def _read(files: list[File]) -> tuple[list[_Code], list[str]]:
    """The code nearest the top, and why anything that might hold some cannot be read."""
    code, obstacles, room = list[_Code](), [f"{x.shown} {x.obstacle}" for x in files if x.obstacle], _MAX_CODE_BYTES
    wanted = sorted(
        (x for x in files if x.content and x.name.endswith((".py", ".ipynb"))), key=lambda file: len(file.parts)
    )
    for file in wanted:
        if len(code) + len(obstacles) >= MOST_CODE_FILES or room < 0:
            return code, [
                *obstacles,
                f"there are more than {MOST_CODE_FILES} code files, or {_MAX_CODE_BYTES >> 20} MB of them",
            ]
        limit = MAX_NOTEBOOK_BYTES if file.name.endswith(".ipynb") else MAX_SOURCE_BYTES
        try:
            code.append(_Code(file, file.read(limit)))
        except Unreadable as error:
            obstacles.append(f"{file.shown} {error}")
        room -= len(code[-1].content) if code and code[-1].file is file else limit
    return code, obstacles


def _narrowed(candidates: list[_Code], exercise: str) -> list[_Code]:
    def words(code: _Code) -> set[str]:
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", code.file.shown).lower()))

    def is_written(code: _Code) -> bool:
        """Unlike the starter."""
        body = code.content.rpartition(f"def {exercise}".encode())[2]
        return b"raise NotImplementedError" not in body or b"return " in body.rpartition(b'"""')[2]

    preferences: list[Callable[[_Code], bool]] = [
        is_written,
        lambda code: not words(code) & _OLD,
        lambda code: bool(words(code) & _NEW),
    ]
    candidates = list(
        {code.content: code for code in sorted(candidates, key=lambda x: bool(words(x) & _OLD))[::-1]}.values()
    )[::-1]
    for is_preferred in preferences:
        candidates = [code for code in candidates if is_preferred(code)] or candidates
    return candidates


def _submission(chosen: _Code, code: list[_Code]) -> Submission:
    modules, room = {}, _MAX_MODULE_BYTES
    for file, content in code:
        if file.name.endswith(".py") and (room := room - len(content)) > 0:
            modules["/".join(file.parts)] = content
    is_notebook = chosen.file.name.endswith(".ipynb")
    return Submission(
        chosen.file.shown,
        chosen.content,
        "notebook" if is_notebook else "python",
        "/".join(chosen.file.parts),
        modules=modules,
    )


def _why_none(files: list[File], code: list[_Code], obstacles: list[str], exercise: str) -> str:
    names = [file.shown for file in files if file.content and file.name != "timestamp.txt"]
    held = f"{', '.join(names[:5])}{' and more' if len(names) > 5 else ''}"
    if obstacles:
        return f"No solution could be read: {'; '.join(obstacles[:3])}."
    if code:
        return f"No file defines {exercise}. There are: {held}."
    return f"No .py or .ipynb file was handed in, only {held}." if names else "Nothing was handed in."
