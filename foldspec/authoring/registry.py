"""The one place where the engine meets the exercises: the built-in ones by name, and any other by its file."""

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from foldspec.definition.case import Case
from foldspec.definition.declaration import Declaration
from foldspec.definition.exercise import Exercise
from foldspec.definition.spec import Spec
from foldspec.definition.specifying import spec_of, with_examples
from foldspec.definition.validity import suggestion
from foldspec.support.errors import FoldspecError

# Each function's name, and the name of its package in spec/, oracles/ and generators/.
BUILT_IN = {
    "masked_lm_head_loss": "head",
    "esmfold2_relative_position_buckets": "buckets",
}

Named = str | os.PathLike[str] | Declaration
_COMPLETED: dict[Declaration, Exercise] = {}


def exercise(named: Named) -> Exercise:
    if isinstance(named, Declaration):
        is_built_in = named.__name__ in BUILT_IN and named is _declaration(named.__name__)
        return _built_in(named.__name__) if is_built_in else _completed(named)
    if named in BUILT_IN:
        return _built_in(str(named))
    from foldspec.authoring.loading import declaration_in

    path, _, name = str(named).partition("::")
    if not path.endswith(".py") and not os.path.isfile(path):  # noqa: PTH113
        raise FoldspecError(f"there is no exercise named {named}. {suggestion(path, BUILT_IN)} Or name its .py file.")
    return _completed(declaration_in(Path(path), name))


def spec(named: Named) -> Spec:
    """That of a built-in exercise needs neither its oracle nor torch."""
    return _built_in_spec(str(named)) if named in BUILT_IN else exercise(named).spec


def specs() -> list[Spec]:
    return [spec(name) for name in BUILT_IN]


def exercise_of(case: Case, named: Named | None = None) -> Exercise:
    """The one that is named, or else the one that the case was made for."""
    name, own = case.signature.name, (x for x in _COMPLETED.values() if x.spec.signature is case.signature)
    found = exercise(named) if named else next(own, None) or (exercise(name) if name in BUILT_IN else None)
    if not found:
        raise FoldspecError(f"{name} is not built in; pass its file or its function as exercise=")
    if found.name != name:
        raise FoldspecError(f"the case is one of {name}, and not of {found.name}")
    return found


def _declaration(name: str) -> Declaration:
    return cast(Declaration, getattr(import_module(f"foldspec.spec.{BUILT_IN[name]}.declaration"), name))


@cache
def _built_in_spec(name: str) -> Spec:
    declaration = _declaration(name)
    return with_examples(declaration, spec_of(declaration, declaration.signature))


@cache
def _built_in(name: str) -> Exercise:
    """It cannot change once installed, so a test vets it, and no run has to import torch for that."""
    from foldspec.authoring.completing import with_parts

    for folder in ("oracles", "generators"):
        import_module(f"foldspec.{folder}.{BUILT_IN[name]}")
    return with_parts(_declaration(name), _built_in_spec(name), None)


def _completed(declaration: Declaration) -> Exercise:
    from foldspec.authoring.vetting import vetted

    if declaration not in _COMPLETED:
        _COMPLETED[declaration] = vetted(declaration)
    return _COMPLETED[declaration]
