"""A class's download: where the class is in it, which platform made it, and so who its students are."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from foldspec.grading.classes import canvas, layouts
from foldspec.grading.classes.choosing import count_solutions
from foldspec.grading.classes.students import Platform, Student, Top, by_top, is_folder, told_apart
from foldspec.grading.classes.trees import File, Unreadable, in_folder, in_zip
from foldspec.grading.classes.versions import suffix_of
from foldspec.support.errors import FoldspecError

# Canvas comes last, since the others' names can fit its pattern too.
_LAYOUTS: dict[Platform, tuple[re.Pattern[str], Callable[[Top, Top], Iterable[Student]]]] = {
    Platform.MOODLE: (layouts.MOODLE, layouts.moodle),
    Platform.GRADESCOPE: (layouts.GRADESCOPE, layouts.gradescope),
    Platform.NBGRADER: (layouts.EXCHANGE, layouts.exchange),
    Platform.BLACKBOARD: (layouts.BLACKBOARD, layouts.blackboard),
    Platform.CANVAS: (canvas.NAME, canvas.students_in),
}
_SUBMITTED = "submitted"
_TEACHERS = re.compile(r"(?is)readme(\..*)?|.*\.(csv|tsv|xlsx?|ods)")


@dataclass(frozen=True)
class Download:
    """`strays` are the names that belong to no student. `doubt` says how else the layout could be read."""

    platform: Platform
    students: list[Student]
    strays: list[str]
    doubt: str = ""


def read_download(path: Path, exercise: str, given: Platform | None = None) -> Download:
    top, folders, strays = _class_in(path, exercise)
    is_a_course = folders[-1] == _SUBMITTED
    platform, doubt = (given, "") if given else _platform_of(top, exercise)
    platform = Platform.NBGRADER if is_a_course and not given and platform is Platform.NONE else platform
    own = _named_by(platform, top)
    if not own and platform not in (Platform.NONE, Platform.NBGRADER):
        raise FoldspecError(f"no name in {path} is one that {platform.label} gives; is --platform {platform} right?")
    # A platform names all that its students hand in. Without one, any file may be someone's.
    is_kept = _is_handed_in if own else _may_be_someones
    rest = {name: files for name, files in top.items() if name not in own and is_kept(name, files)}
    students, unnamed = list(_LAYOUTS[platform][1](own, top)) if own else [], layouts.plain(rest)
    for student in unnamed if own else ():
        student.notes.append(f"It is not named as {platform.label} names a student's files.")
    if not students and not unnamed:
        raise FoldspecError(f"{path} holds no student's files")
    strays += [name for name in top if name not in own and name not in rest and name != layouts.METADATA]
    if len(folders) > 1 and not own and not is_a_course:
        doubt = f"{doubt} The students are taken to be what {'/'.join(folders[1:])}/ holds.".strip()
    return Download(platform, told_apart(students + unnamed), [x for x in strays if not x.startswith(".")], doubt)


def _class_in(path: Path, exercise: str) -> tuple[Top, list[str], list[str]]:
    """The class, the folders around it, and what else those hold. nbgrader keeps it in submitted/."""
    try:
        if not path.exists():
            raise Unreadable("does not exist")
        found = list(in_folder(path)) if path.is_dir() else in_zip(path)
        if not found or not found[0].parts:
            raise Unreadable((found and found[0].obstacle) or "is empty")
    except Unreadable as error:
        raise FoldspecError(f"{path} {error}. With --students, give the folder or zip of a whole class.") from None
    top, folders, strays = by_top(found), [path.resolve().name], list[str]()
    while folders[-1] != _SUBMITTED:
        is_top_of_a_zip = len(folders) == 1 and not path.is_dir()
        folder = _SUBMITTED if is_folder(top.get(_SUBMITTED, [])) else _wrapper(top, exercise, is_top_of_a_zip)
        if not folder:
            break
        strays += [name for name in top if name != folder]
        top, folders = by_top(top[folder]), [*folders, folder]
    return top, folders, strays


def _wrapper(top: Top, exercise: str, is_top_of_a_zip: bool) -> str | None:
    """The one folder at the top, unless it is the one student."""
    names = [name for name, files in top.items() if _is_handed_in(name, files) and not name.startswith(".")]
    if len(names) != 1 or not is_folder(top[names[0]]) or any(_named_by(each, top) for each in _LAYOUTS):
        return None
    inner = by_top(top[names[0]])
    holds_students = (
        any(is_folder(files) and not name.startswith(".") for name, files in inner.items())
        or any(_named_by(each, inner) for each in _LAYOUTS)
        or (is_top_of_a_zip and len(inner) > 1)
        or count_solutions(top[names[0]], exercise) > 1
    )
    return names[0] if holds_students else None


def _platform_of(top: Top, exercise: str) -> tuple[Platform, str]:
    handed_in = {name for name, files in top.items() if _is_handed_in(name, files)}
    platform = max(_LAYOUTS, key=lambda each: len(_named_by(each, top)))
    if not (own := _named_by(platform, top)):
        return Platform.NONE, ""
    others = handed_in - own.keys()
    doubt = "most others do not" if len(others) > len(own) else ""
    doubt = doubt or (canvas.doubt_about(own, exercise) if platform is Platform.CANVAS else "")
    said = f"The layout is ambiguous: names such as {min(own)} look like {platform.label}'s, but"
    if doubt:
        return Platform.NONE, f"{said} {doubt}. If they are {platform.label}'s, pass --platform {platform}."
    if others:
        return platform, f"{said} {min(others)} does not. If they only look so, pass --platform none."
    return platform, ""


def _named_by(platform: Platform, top: Top) -> Top:
    if platform not in _LAYOUTS:
        return {}
    return {name: files for name, files in top.items() if _LAYOUTS[platform][0].fullmatch(name)}


def _is_handed_in(name: str, files: list[File]) -> bool:
    """Of what is hidden, only that which holds code."""
    if name.startswith("."):
        return any(suffix_of(file.name or name) for file in files)
    return is_folder(files) or any(x.obstacle for x in files) or bool(suffix_of(name)) or name.lower().endswith(".pdf")


def _may_be_someones(name: str, files: list[File]) -> bool:
    return _is_handed_in(name, files) or not (name.startswith(".") or _TEACHERS.fullmatch(name))
