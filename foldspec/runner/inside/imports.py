"""Which packages a graded submission can import."""

import ast
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from foldspec.runner.inside import statements
from foldspec.support.names import names_bound_by

RULE = "When grading, only the standard library, torch and what torch needs (numpy included) can be imported."


class _OwnLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        run_with_late_failures(Path(self.path).name, self.get_source(self.name) or "", vars(module))


class _Filter:
    """Stands in for every finder, so that other packages look uninstalled to torch's own optional imports too."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages, self._finders, self._scratch = packages, list(sys.meta_path), Path.cwd()

    def allows(self, name: str) -> bool:
        top = name.partition(".")[0]
        return top in self._packages or top in sys.stdlib_module_names or top.startswith(("_sysconfigdata", "__main__"))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        is_allowed = self.allows(name)
        for finder in self._finders:
            spec = finder.find_spec(name, path, target)
            if spec and self._is_own(spec):
                spec.loader = _OwnLoader(name, spec.origin) if spec.origin else spec.loader
                return spec
            if spec and is_allowed:
                return spec
        return None

    def _is_own(self, spec: ModuleSpec) -> bool:
        """A notebook may have written the module, or a student handed it in."""
        places = (
            [spec.origin]
            if (spec.origin or "").endswith(".py")
            else []
            if spec.origin
            else spec.submodule_search_locations or []
        )
        return any(Path(str(place)).is_relative_to(self._scratch) for place in places)


def restrict_to(packages: Collection[str]) -> None:
    """This gives the clear message; what enforces the rule is that the other packages' files cannot be read."""
    only = _Filter(packages)
    sys.meta_path[:] = [only]
    for name in [name for name in sys.modules if not only.allows(name)]:
        del sys.modules[name]


class _Missing:
    """Stands for what a failed import would have bound. It may be named, as in an annotation, but not used."""

    def __init__(self, error: ImportError) -> None:
        self._error = error

    def __getattr__(self, name: str) -> "_Missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __getitem__(self, _: object) -> "_Missing":
        return self

    __or__ = __ror__ = __getitem__

    def _fail(self, *_: object, **__: object) -> NoReturn:
        raise ModuleNotFoundError(str(self._error), name=self._error.name)

    __call__ = __bool__ = __iter__ = __float__ = __index__ = __enter__ = __mro_entries__ = __eq__ = __hash__ = _fail


def stand_ins(statement: ast.stmt, error: BaseException) -> dict[str, object]:
    """For the names of an import that has failed. Empty for any other failure."""
    if isinstance(error, ImportError) and isinstance(statement, ast.Import | ast.ImportFrom):
        return dict.fromkeys(names_bound_by(statement), _Missing(error))
    return {}


def run_with_late_failures(label: str, source: str, names: dict[str, Any], wanted: Collection[str] = ()) -> list[str]:
    """An import inside `try` still raises, since its author has a way round.

    Once one of the `wanted` functions is defined, a statement that raises is skipped. Returns what was.
    """
    statements.compiled(label, source)
    runner, skipped = statements.Runner(names), []
    for statement in statements.each_in(ast.parse(source).body):
        try:
            runner.run(label, statement)
        except (Exception, SystemExit) as error:
            if missing := stand_ins(statement, error):
                names.update(missing)
            elif names.keys().isdisjoint(wanted) or not names_bound_by(statement).isdisjoint(wanted):
                raise
            else:
                skipped.append(f"line {statement.lineno} of the code: {type(error).__name__}: {error}")
    return skipped
