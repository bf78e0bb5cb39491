"""The paths that a confined process may read."""

import json
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from importlib import metadata, util
from pathlib import Path
from urllib.parse import unquote, urlparse

import foldspec

_MACHINE = ("/dev/urandom", "/proc/cpuinfo", "/sys/devices/system/cpu")
# Other installed packages link against the system's libraries.
_SYSTEM_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", f"{sys.base_prefix}/lib")
_ORACLES = Path(foldspec.__file__).with_name("oracles").resolve()


def secrets(hidden: Iterable[str]) -> set[Path]:
    """What the user hides, and foldspec's oracles."""
    return {_ORACLES, *(Path(path).resolve() for path in hidden)}


def torch_and_standard_library(packages: Collection[str], hidden: set[Path]) -> list[Path]:
    roots = _existing([sysconfig.get_path("stdlib"), sysconfig.get_config_var("DESTSHARED")])
    inner_sites = {root / name for root in roots for name in ("site-packages", "dist-packages")}
    own: list[str | Path] = [*_MACHINE]
    for spec in filter(None, map(util.find_spec, packages)):
        for place in map(Path, spec.submodule_search_locations or filter(None, [spec.origin])):
            own += [place, place.with_name(f"{spec.name}.libs")]
    return [*without(roots, hidden | inner_sites), *without(_existing(own), hidden)]


def installed_packages(hidden: set[Path]) -> list[Path]:
    return list(without(_existing([*_MACHINE, *_SYSTEM_LIBRARIES, *sys.path, *_editable_projects()]), hidden))


def without(roots: Iterable[Path], hidden: Collection[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder with something hidden inside is replaced by its other entries."""
    above = {parent for path in hidden for parent in path.parents}
    pending = list(roots)
    while pending:
        path = pending.pop()
        if path in above and path not in hidden and path.is_dir():
            pending += [entry for entry in path.iterdir() if not entry.is_symlink()]
        elif path not in hidden:
            yield path


def _editable_projects() -> Iterator[str]:
    for distribution in metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable") and distribution.name != "foldspec":
            yield unquote(urlparse(origin["url"]).path)


def _existing(paths: Iterable[str | Path | None]) -> list[Path]:
    return [found for found in {Path(path).resolve() for path in paths if path} if found.exists()]
