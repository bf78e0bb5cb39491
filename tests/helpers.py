import ast
import json
import subprocess
import sys
from pathlib import Path

from foldspec import registry
from foldspec.oracles.catalogue import apply_edits

ROOT = Path(__file__).resolve().parent.parent
STORED_SUITE = ROOT / "tests" / "data" / "suite-format-1"
HEAD, BUCKETS = EXERCISES = tuple(registry.EXERCISES)


def reference(exercise):
    return registry.oracle(exercise).reference


def mistaken(exercise, *mistakes):
    source = reference(exercise)
    for mistake in mistakes:
        source = apply_edits(source, registry.oracle(exercise).mistakes[mistake].forms[0])
    return source


def edited(exercise, old, new):
    source = apply_edits(reference(exercise), {old: new})
    # A syntax error would fail every check, and so satisfy a test that expects a failure.
    ast.parse(source)
    return source


def doing(exercise, statement):
    """The reference, which runs a statement of its own in every call."""
    return edited(exercise, "    return {", f"    {statement}\n    return {{")


def function_of(exercise, source):
    names = {}
    exec(source, names)
    return names[exercise]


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
