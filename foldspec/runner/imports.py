"""Which packages a graded submission can import."""

import ast
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from foldspec.runner import statements

# torch, and what it imports only when first needed.
TORCH_PACKAGES = (
    *("torch", "torchgen", "functorch", "numpy", "sympy", "mpmath", "typing_extensions"),
    *("filelock", "fsspec", "jinja2", "markupsafe", "networkx", "triton"),
)
RULE = "When grading, only the standard library, torch and what torch needs (numpy included) can be imported."


class _Filter:
    """Stands in for every finder, so that other packages look uninstalled to torch's own optional imports too."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages, self._finders, self._scratch = packages, list(sys.meta_path), Path.cwd()

    def allows(self, name: str) -> bool:
        top = name.partition(".")[0]
        return top in self._packages or top in sys.stdlib_module_names or top.startswith(("_sysconfigdata", "__main__"))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # A notebook may have written the module itself.
        is_own = any((self._scratch / (name.partition(".")[0] + suffix)).exists() for suffix in (".py", ""))
        found = (finder.find_spec(name, path, target) for finder in self._finders if self.allows(name) or is_own)
        return next((spec for spec in found if spec), None)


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


def run_with_late_failures(label: str, source: str, names: dict[str, Any]) -> None:
    """An import inside `try` still raises, since its author has a way round."""
    statements.compiled(label, source)
    runner = statements.Runner(names)
    for statement in statements.each_in(ast.parse(source)):
        try:
            runner.run(label, statement)
        except ImportError as error:
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                raise
            names.update(dict.fromkeys(statements.names_bound_by(statement), _Missing(error)))
