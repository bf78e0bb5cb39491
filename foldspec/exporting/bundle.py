"""Writing an export: the suite, the grading code, and the platform's entry points."""

import json
import zipfile
from collections.abc import Collection, Iterator
from importlib import metadata
from pathlib import Path

import foldspec
from foldspec.suites.storage import CONTENTS, Suite
from foldspec.support import files

# An export carries all of the engine, and neither an oracle nor a right solution.
_LEFT_BEHIND = ("oracles", "generators", "commands", "comparing")
_TEMPLATES = Path(__file__).parent
_PYTEST_CONTENTS = frozenset(
    {"__main__.py", "conftest.py", "pytest.ini", "foldspec", "suite", "settings.json", "__pycache__", ".pytest_cache"}
)
_MAIN = '''"""Grades a solution with the suite beside this file: python FOLDER FILE [options of pytest]

Nothing is obeyed in the working folder or the solution's, which its author may control.
"""

import sys
from pathlib import Path

import pytest

if len(sys.argv) < 2:
    sys.exit(__doc__)
home = Path(__file__).resolve().parent
own = [f"--config-file={home / 'pytest.ini'}", f"--rootdir={home}", f"--confcutdir={home}", str(home)]
# An installed foldspec's plugin would be looked for in the copy here, which has none.
sys.exit(pytest.main(["-p", "no:foldspec", *own, f"--candidate={sys.argv[1]}", *sys.argv[2:]]))
'''
_CONFTEST = '''"""One test for each clause. __main__.py starts pytest safely."""

import sys
from importlib import import_module
from pathlib import Path

# An installed foldspec may be loaded already, and must give way to the copy here.
for name in [name for name in sys.modules if name.partition(".")[0] == "foldspec"]:
    del sys.modules[name]
sys.path.insert(0, str(Path(__file__).parent))

hooks = import_module("foldspec.exporting.pytest_hooks")
pytest_addoption, pytest_configure = hooks.pytest_addoption, hooks.pytest_configure
'''


def export_pytest(suite: Suite, target: Path, waived: Collection[str], *, force: bool) -> None:
    files.require_free(target, force=force, contents=_PYTEST_CONTENTS)
    with files.replacing(target, force=force, private=True) as folder:
        own = {"__main__.py": _MAIN, "conftest.py": _CONFTEST, "pytest.ini": "[pytest]\n"}
        for name, content in [*_common(suite, waived), *((name, text.encode()) for name, text in own.items())]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def export_gradescope(suite: Suite, target: Path, waived: Collection[str], *, force: bool) -> None:
    files.require_free(target, force=force)
    torch = metadata.version("torch").partition("+")[0]
    scripts = {"setup.sh": "setup.sh", "run_autograder": "run_autograder.sh"}
    contents = [
        *((name, (_TEMPLATES / template).read_bytes()) for name, template in scripts.items()),
        ("requirements.txt", f"torch=={torch}\nnumpy>=2\nipython\nsafetensors\npy-landlock\npyseccomp\n".encode()),
        *_common(suite, waived),
    ]
    with files.replacing(target, force=force, private=True) as path, zipfile.ZipFile(path, "w") as archive:
        for name, content in contents:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in scripts else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def _common(suite: Suite, waived: Collection[str]) -> Iterator[tuple[str, bytes]]:
    yield "settings.json", json.dumps({"waived": sorted(waived)}).encode()
    yield from ((f"suite/{name}", (suite.folder / name).read_bytes()) for name in sorted(CONTENTS))
    package = Path(foldspec.__file__).parent
    for entry in sorted(each for each in package.iterdir() if each.name not in _LEFT_BEHIND):
        for path in sorted(entry.rglob("*.py")) if entry.is_dir() else [entry] if entry.suffix == ".py" else []:
            yield f"foldspec/{path.relative_to(package).as_posix()}", path.read_bytes()
