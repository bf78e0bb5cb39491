"""Which of a student's files is the solution."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from foldspec.grading.classes import versions
from foldspec.grading.classes.definitions import Definition, definition_in
from foldspec.grading.classes.trees import File, Unreadable, shared_parts, with_zips_opened
from foldspec.runner.submission import MAX_NOTEBOOK_BYTES, MAX_SOURCE_BYTES, Form, Submission

MOST_CODE_FILES, _MAX_CODE_BYTES, _MAX_PARSED_BYTES = 300, 2**28, 2**24
_MAX_MODULE_BYTES, _MOST_RIVALS, _LONGEST_FILE_NAME = 2**23, 4, 255
_OLD = frozenset(["old", "older", "backup", "bak", "draft", "drafts", "previous", "archive", "scratch"])
_OLD |= {"starter", "template", "test", "tests"}
_NEW = frozenset(["final", "new", "latest", "fixed", "resubmission", "resubmit", "resubmitted"])


class _Code(NamedTuple):
    file: File
    version: versions.Version
    content: bytes
    definition: Definition


def submission_from(files: list[File], exercise: str) -> Submission:
    files = with_zips_opened(versions.latest_first(files))
    code, obstacles = _read(files, exercise)
    likely = _defining(code) or [x for x in code if exercise.encode() in x.content]
    if not likely and (len(code) != 1 or obstacles):
        return Submission("submission", unreadable=_why_none(files, code, obstacles, exercise))
    candidates = likely or code
    written = _preferring(candidates, lambda x: not x.definition.starter)
    earlier = versions.replaced_by([x.file for x in written])
    replaced = {file for each in earlier.values() for file in each}
    chosen = _by_words(_preferring(written, lambda x: x.file not in replaced))
    notes = [f"It was not opened: {each}." for each in obstacles[:3]]
    if len(chosen) > 1:
        names = _listed(x.file for x in chosen)
        message = f"It is not clear which file is meant: {exercise} is defined in each of {names}. Hand in one alone."
        rivals = tuple(_submission(each, code) for each in chosen) if len(chosen) <= _MOST_RIVALS else ()
        return Submission("submission", unreadable=message, notes=tuple(notes), rivals=rivals)
    (best,) = chosen
    name, before = best.file.shown, earlier[best.file]
    if before:
        notes.append(f"{name} counts as the latest, and was marked in place of {_listed(before)}.")
    if others := [x.file for x in candidates if x is not best and x.file not in before]:
        notes.append(f"{name} was marked, and not {_listed(others)}.")
    if later := [x.file for x in code if x.version.follows(best.version) and x not in candidates]:
        notes.append(f"{name} was marked, since {exercise} is not defined in {_listed(later)}.")
    return replace(_submission(best, code), notes=tuple(notes))


def count_solutions(files: list[File], exercise: str) -> int:
    """Those that are not versions of each other."""
    code, _ = _read(with_zips_opened(files), exercise)
    return len({x.version.name for x in code if x.definition.defined and not x.definition.starter})


def _read(files: list[File], exercise: str) -> tuple[list[_Code], list[str]]:
    """The code nearest the top, and why anything that might hold some cannot be read."""
    code, obstacles, room = list[_Code](), [f"{x.shown} {x.obstacle}" for x in files if x.obstacle], _MAX_CODE_BYTES
    wanted = (x for x in files if x.content and versions.suffix_of(x.name) in (".py", ".ipynb"))
    parsed = 0
    for count, file in enumerate(sorted(wanted, key=lambda file: len(file.parts))):
        if count >= MOST_CODE_FILES or room < 0:
            obstacles.append(f"there are more than {MOST_CODE_FILES} code files, or {_MAX_CODE_BYTES >> 20} MB of them")
            break
        version = versions.version_of(file)
        is_notebook = version.suffix == ".ipynb"
        limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_SOURCE_BYTES
        room -= file.size if file.size <= limit else 0
        try:
            content = file.read(limit)
        except Unreadable as error:
            obstacles.append(f"{file.shown} {error}")
        else:
            closely = parsed + len(content) <= _MAX_PARSED_BYTES
            parsed += len(content) if closely else 0
            definition = definition_in(content, exercise, is_notebook=is_notebook, closely=closely)
            code.append(_Code(file, version, content, definition))
    return sorted(code, key=lambda x: (len(x.file.parts), x.file.shown)), obstacles


def _defining(code: list[_Code]) -> list[_Code]:
    """A test script may assign the name too, so that counts only in another version of a file with a `def`."""
    names = {x.version.name for x in code if x.definition.defined}
    return [x for x in code if x.definition.defined or (x.definition.assigned and x.version.name in names)]


def _preferring(candidates: list[_Code], is_preferred: Callable[[_Code], bool]) -> list[_Code]:
    return list(filter(is_preferred, candidates)) or candidates


def _by_words(candidates: list[_Code]) -> list[_Code]:
    """Of files with the same content, one is left."""

    def words(code: _Code) -> set[str]:
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", code.file.shown).lower()))

    current = _preferring(candidates, lambda code: not words(code) & _OLD)
    distinct: dict[bytes, _Code] = {}
    for code in _preferring(current, lambda code: bool(words(code) & _NEW)):
        distinct.setdefault(code.content, code)
    return list(distinct.values())


def _submission(chosen: _Code, code: list[_Code]) -> Submission:
    def precedence(each: _Code) -> tuple[object, ...]:
        """Of two that had one path, that in the solution's folder or zip is its own, and otherwise the later."""
        shared = shared_parts([each.file.parts[:-1], chosen.file.parts[:-1]])
        return each is chosen, len(shared), each.file.upload, each.version.copies

    modules, room = dict[str, bytes](), _MAX_MODULE_BYTES
    for each in sorted((x for x in code if x.version.suffix == ".py"), key=precedence, reverse=True):
        path = _writable(versions.original_path(each.file))
        if path not in modules and len(each.content) <= room:
            modules[path], room = each.content, room - len(each.content)
    form: Form = "notebook" if chosen.version.suffix == ".ipynb" else "python"
    path = _writable(versions.original_path(chosen.file))
    return Submission(chosen.file.shown, chosen.content, form, path, modules=modules)


def _writable(path: str) -> str:
    """Windows and macOS count a name's length in characters, and Linux in bytes."""
    return "/".join(x.encode(errors="replace")[-_LONGEST_FILE_NAME:].decode(errors="ignore") for x in path.split("/"))


def _listed(files: Iterable[File]) -> str:
    names = sorted(file.shown for file in files)
    return f"{', '.join(names[:5])}{' and more' if len(names) > 5 else ''}"


def _why_none(files: list[File], code: list[_Code], obstacles: list[str], exercise: str) -> str:
    held = _listed(file for file in files if file.content and file.name != "timestamp.txt")
    if obstacles:
        return f"No solution could be read: {'; '.join(obstacles[:3])}."
    if code:
        return f"No file defines {exercise}. There are: {held}."
    return f"No .py or .ipynb file was handed in, only {held}." if held else "Nothing was handed in."
