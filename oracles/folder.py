"""A built-in exercise's right solutions and known mistakes, which are too many for one file."""

import tomllib
from pathlib import Path

from foldspec.definition.declaration import Declaration


def add_folder(declaration: Declaration, folder: Path) -> None:
    """solutions/reference.py becomes the reference, and the mistakes in mistakes.toml are edits of it."""
    for path in sorted((folder / "solutions").glob("[!_]*.py")):
        declaration.solution(path)
    for name, entry in tomllib.loads((folder / "mistakes.toml").read_text(encoding="utf-8")).items():
        declaration.mistake(name, entry.pop("hints"), *entry.pop("forms"), **entry)
    # Each catalogue holds hundreds of forms, and benchmarks/mutation.py tries the mutants.
    declaration.without_mutants()
    # On the right solutions of benchmarks/corpus/.
    declaration.calibrated()
