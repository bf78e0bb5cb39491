"""Which packages a graded submission can import."""

import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# torch, and what it imports only when first needed.
TORCH_PACKAGES = (
    *("torch", "torchgen", "functorch", "numpy", "sympy", "mpmath", "typing_extensions"),
    *("filelock", "fsspec", "jinja2", "markupsafe", "networkx", "triton"),
)
RULE = "When grading, only the standard library, torch and what torch needs (numpy included) can be imported."


class _Filter:
    """Stands in for every finder, so that other packages look uninstalled to torch's own optional imports too."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages, self._finders = packages, list(sys.meta_path)

    def allows(self, name: str) -> bool:
        top = name.partition(".")[0]
        return top in self._packages or top in sys.stdlib_module_names or top.startswith(("_sysconfigdata", "__main__"))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        found = (finder.find_spec(name, path, target) for finder in self._finders if self.allows(name))
        return next((spec for spec in found if spec), None)


def restrict_to(packages: Collection[str]) -> None:
    """This gives the clear message; what enforces the rule is that the other packages' files cannot be read."""
    only = _Filter(packages)
    sys.meta_path[:] = [only]
    for name in [name for name in sys.modules if not only.allows(name)]:
        del sys.modules[name]
