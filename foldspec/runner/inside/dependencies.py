"""The packages that torch needs, now or when a part of it is first used."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata


class Lookups:
    """A finder that finds nothing, and notes what is looked for.

    torch sees at import that an optional package is installed, and from then on counts on it. Its metadata need not
    name that package, as conda's does not name optree.
    """

    def __init__(self) -> None:
        self._modules, self._distributions = set[str](), {"torch", "numpy"}

    @contextmanager
    def noting(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        self._modules.add(name.partition(".")[0])

    def find_distributions(self, context: metadata.DistributionFinder.Context) -> Iterable[metadata.Distribution]:
        self._distributions |= {context.name} if context.name else set()
        return ()

    def packages(self) -> frozenset[str]:
        """By the names under which they are imported, with all that the distributions require."""
        names = self._modules.union(*map(_top_level, _with_requirements(self._distributions)))
        # What has no spec, such as __main__, cannot be looked up.
        return frozenset(name for name in names - sys.stdlib_module_names if name not in sys.modules or _has_spec(name))


def _has_spec(name: str) -> bool:
    return getattr(sys.modules[name], "__spec__", None) is not None


def _with_requirements(names: Iterable[str]) -> Iterator[metadata.Distribution]:
    """Those that are installed. An extra is no requirement."""
    pending, seen = set(names), set[str]()
    while pending:
        seen.add(name := pending.pop())
        with suppress(metadata.PackageNotFoundError):
            found = metadata.distribution(name)
            required = (each for each in found.requires or () if not re.search(r";.*\bextra\b", each))
            pending |= {re.split(r"[^\w.-]", each)[0] for each in required} - seen
            yield found


def _top_level(distribution: metadata.Distribution) -> set[str]:
    # Distribution.files would look up each of the thousands of files.
    listing = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
    return set(re.findall(r"(?m)^(?!__pycache__)(\w+)(?:$|/|\.py,|\.[\w.-]*(?:so|pyd),)", listing))
