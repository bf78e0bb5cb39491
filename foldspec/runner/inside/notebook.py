"""A notebook, run from top to bottom for the sake of the function that it defines."""

import ast
import importlib
import signal
import sys
import time
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from foldspec.runner.inside import colab, imports, marimo, statements
from foldspec.runner.inside.statements import NotLoaded
from foldspec.support.names import names_bound_by

# Magics that run their Python, and those that write their cell to a file.
_RUNNING = ("time", "timeit", "prun", "capture")
_WRITING = ("writefile", "file")
_TICK, _LEAST_SECONDS = 0.05, 0.2
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class _TooLong(BaseException):
    """Like KeyboardInterrupt, it passes `except Exception`."""


@cache
def transformer() -> Any:
    """Called before a process is confined, since IPython is then out of reach."""
    from IPython.core.inputtransformer2 import TransformerManager

    return TransformerManager()  # type: ignore[no-untyped-call]


class Notebook:
    """It is also what `get_ipython()` gives the cells. Shell commands, and the other magics, do nothing."""

    def __init__(self, names: dict[str, Any], wanted: Collection[str], seconds: float) -> None:
        self._names, self._wanted, self._seconds = names, set(wanted), seconds
        self._runner, self._place, self._label = statements.Runner(names), "", ""
        self._skipped: list[str] = []
        # For each wanted function whose last definition did not run: why not, or the file that now holds it.
        self._lost: dict[str, str] = {}
        self._written: dict[str, Path] = {}
        names.update(get_ipython=lambda: self, display=print)
        sys.path.insert(0, str(Path.cwd()))

    def run(self, path: str, cells: Sequence[tuple[int, str]]) -> list[str]:
        """Returns what was skipped. Raises NotLoaded rather than fall back on an earlier draft."""
        for number, source in cells:
            self._place, self._label = f"cell {number}", f"{path}, cell {number}"
            self._run_source(source)
        return self._finish()

    def run_download(self, path: str, source: str) -> list[str]:
        """As `run`, for the .py file of a Colab or Jupyter notebook."""
        self._place = Path(path).name
        statements.remember(path, source)
        for above, cell in colab.cells_in(source):
            self._label = f"{path}, line {above + 1}"
            if tree := self._parsed(cell, path, above):
                self._run_all(path, tree.body)
        return self._finish()

    def run_marimo(self, path: str, source: str) -> list[str]:
        """As `run`."""
        self._place = Path(path).name
        statements.remember(path, source)
        for above, cell in marimo.unparsable_cells(source):
            self._skip(self._defined_in(cell), above, "marimo could not parse that cell")
        self._run_all(path, marimo.statements_for(source, self._wanted))
        return self._finish()

    def _finish(self) -> list[str]:
        for name, file in self._written.items():
            own = Notebook({"__name__": file.stem}, [name], self._seconds)
            own._place, own._label = file.name, file.name
            own._run_source(file.read_text(encoding="utf-8"))
            self._skipped, self._lost = self._skipped + own._skipped, self._lost | own._lost
            self._names.update({name: own._names[name]} if name in own._names else {})
        if self._lost:
            name, reason = next(iter(self._lost.items()))
            raise NotLoaded(f"The last definition of {name} did not run: {reason}")
        return self._skipped

    def run_line_magic(self, magic: str, line: str) -> Any:
        if magic not in _RUNNING:
            return None
        words = line.split(" ")
        # Their options come first. The longest tail that is Python is the code.
        tails = (" ".join(words[start:]) for start in range(len(words)) if not words[start].startswith("-"))
        code = next((tail for tail in tails if not statements.syntax_error_in(tail)), "")
        *steps, last = ast.parse(code).body or [ast.Pass()]
        if steps or not isinstance(last, ast.Expr):
            return self._run_source(code, f"{self._label} (%{magic})")
        return eval(code, self._names)

    def run_cell_magic(self, magic: str, line: str, cell: str) -> None:
        if magic in _RUNNING:
            self._run_source(cell, f"{self._label} (%%{magic})")
        elif magic in _WRITING:
            self._write(line, cell)

    def system(self, command: str) -> None:
        pass

    def getoutput(self, command: str) -> list[str]:
        return []

    def _write(self, line: str, cell: str) -> None:
        option, _, rest = line.strip().partition(" ")
        appending = option in ("-a", "--append")
        given = Path((rest if appending else line).strip().strip("'\""))
        # Only the scratch folder can be written to.
        file = Path.cwd() / (given.name if given.is_absolute() or ".." in given.parts else given)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a" if appending else "w", encoding="utf-8") as text:
            text.write(cell)
        importlib.invalidate_caches()
        for name in self._defined_in(cell) if file.suffix == ".py" else ():
            self._written[name] = file
            self._lost.pop(name, None)

    def _run_source(self, source: str, label: str = "") -> None:
        label = label or self._label
        if tree := self._parsed(source, label):
            self._run_all(label, tree.body)

    def _parsed(self, source: str, label: str, above: int | None = None) -> ast.Module | None:
        """`above` counts the lines before a cell that is a part of the file at `label`."""
        try:
            python: str = transformer().transform_cell(source)
            tree = ast.parse(python, label)
        except (SyntaxError, ValueError, RuntimeError) as error:
            line = (above or 0) + (getattr(error, "lineno", None) or 1)
            self._skip(self._defined_in(source), line, f"{type(error).__name__}: {getattr(error, 'msg', error)}")
            return None
        if above is None:
            statements.remember(label, python)
        return ast.increment_lineno(tree, above or 0)

    def _run_all(self, label: str, body: list[ast.stmt]) -> None:
        for statement in statements.each_in(body):
            self._run_statement(label, statement)

    def _run_statement(self, label: str, statement: ast.stmt) -> None:
        before = {name: self._names.get(name) for name in self._wanted}
        try:
            # A definition is never cut short, although a decorator may import a compiler.
            with nullcontext() if isinstance(statement, _DEFINITIONS) else self._limited():
                self._runner.run(label, statement)
        except _TooLong:
            # Halved, so that however many are slow, the rest still has time.
            self._seconds = max(self._seconds / 2, _LEAST_SECONDS)
            self._skip(names_bound_by(statement), statement.lineno, "it ran too long")
        except BaseException as error:
            summary = traceback.format_exception_only(error)[-1].strip()
            self._skip(names_bound_by(statement), statement.lineno, summary)
            missing = imports.stand_ins(statement, error)
            self._names.update({name: missing[name] for name in missing.keys() - self._names.keys() - self._wanted})
        for name in (name for name in self._wanted if self._names.get(name) is not before[name]):
            self._lost.pop(name, None)
            self._written.pop(name, None)

    def _skip(self, defining: set[str], line: int, reason: str) -> None:
        self._skipped.append(f"{self._place}, line {line}: {reason[:160]}")
        for name in defining & self._wanted:
            self._lost[name] = self._skipped[-1]
            self._written.pop(name, None)

    def _defined_in(self, text: str) -> set[str]:
        """By its text alone, since it may not parse."""
        starts = [line.lstrip(" \t>.").replace("(", " ").replace("=", " = ").split()[:2] for line in text.splitlines()]
        return {
            name for name in self._wanted if any(x in starts for x in (["def", name], ["class", name], [name, "="]))
        }

    @contextmanager
    def _limited(self) -> Iterator[None]:
        """Time counts while the statement computes or sleeps, and not while it is stopped or waits for a core."""
        if not self._seconds or not hasattr(signal, "setitimer"):
            yield
            return
        spent, last = 0.0, time.thread_time()

        def tick(*_: object) -> None:
            nonlocal spent, last
            used, last = time.thread_time() - last, time.thread_time()
            spent += used if used > _TICK / 50 else _TICK
            if spent > self._seconds:
                raise _TooLong

        handler, timer = signal.signal(signal.SIGALRM, tick), signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)
