import ast
import atexit
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from benchmarks.solutions import corpus
from foldspec.authoring import registry
from foldspec.definition.mistake import apply_edits
from foldspec.runner.local import LocalSession
from foldspec.suites import entries, storage
from foldspec.suites.manifest import Manifest

ROOT = Path(__file__).resolve().parent.parent
FORMAT_1, FORMAT_2 = (ROOT / "tests" / "data" / f"suite-format-{number}" for number in (1, 2))
HEAD, BUCKETS = EXERCISES = tuple(registry.BUILT_IN)
HEADER = "import torch\nimport torch.nn.functional as F\n"
ROWS = 'inputs={"x": Float("B N")}'


def _rewritten(old):
    """The same 20 cases of the head, which take no time, in today's format."""
    folder, suite = Path(tempfile.mkdtemp(prefix="suite-")), storage.read_suite(old)
    atexit.register(shutil.rmtree, folder)
    stored = [entries.stored(trial) for trial in suite.trials]
    tensors, copies = storage.pack({entry["name"]: parts for entry, parts in stored})
    cases = [{**was, **now, "drawn": False} for was, (now, _) in zip(suite.manifest["cases"], stored, strict=True)]
    changed = {"format": storage.FORMAT, "small": False, "cases": cases, "copies": copies}
    manifest = Manifest(**suite.manifest | changed | {"tensors_sha256": sha256(tensors).hexdigest()}).model_dump()
    (folder / storage.MANIFEST).write_text(json.dumps(manifest | {"sha256": storage.checksum(manifest)}, indent=1))
    (folder / storage.TENSORS).write_bytes(tensors)
    folder.chmod(0o755)
    return folder


SUITE = _rewritten(FORMAT_1)


def reference(exercise):
    return registry.exercise(exercise).oracle.reference


def mistaken(exercise, *mistakes):
    source = reference(exercise)
    for mistake in mistakes:
        source = apply_edits(source, registry.exercise(exercise).oracle.mistakes[mistake].forms[0])
    return source


def edited(exercise, old, new):
    source = apply_edits(reference(exercise), {old: new})
    # A syntax error would fail every check, and so satisfy a test that expects a failure.
    ast.parse(source)
    return source


def doing(exercise, statement):
    """The reference, which runs a statement of its own in every call."""
    return edited(exercise, "    return {", f"    {statement}\n    return {{")


def right_styles(exercise):
    """The built-in solutions, and the twelve styles of the first batch."""
    first = {each.name: each.solution for each in corpus(exercise)[:12]}
    return {**registry.exercise(exercise).oracle.solutions, **first}


def with_oracle(answers, **changes):
    return replace(answers, exercise=replace(answers.exercise, oracle=replace(answers.exercise.oracle, **changes)))


def without_mistakes(answers):
    return with_oracle(answers, mistakes={})


def session_of(exercise, source):
    return LocalSession(function_of(exercise, source), registry.spec(exercise).signature)


def function_of(exercise, source):
    names = {}
    exec(source, names)
    return names[exercise]


def declared(body, declaration=ROWS, parameters="x", steps="", name="f"):
    function = f"@exercise({declaration})\ndef {name}({parameters}):\n    {body}\n"
    path = write(f"{abs(hash(function + steps))}.py", f"{HEADER}from foldspec import *\n{function}{steps}\n")
    return registry.exercise(path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    return json.dumps({"nbformat": 4, "cells": [{"cell_type": "markdown", "source": "# Not Python"}, *cells]})


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def cli(*arguments, **options):
    done = python("-m", "foldspec", *arguments, **options)
    assert "Traceback" not in done.stderr
    return done


def records(done):
    """A --json run's records, by file name."""
    return {Path(record["candidate"]).name: record for record in map(json.loads, done.stdout.splitlines())}


def clauses(report):
    return [failure.clause for failure in report.failures]


def mistakes(report):
    return {each.mistake for each in report.diagnosis.each} if report.diagnosis else set()
