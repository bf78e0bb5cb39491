"""A suite on disk. Reading needs no pydantic, because exported graders do it too: the checksums vouch for the form."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from foldspec import files, registry
from foldspec.errors import FoldspecError
from foldspec.formatting import counted
from foldspec.judging.trial import Trial
from foldspec.spec.case import Array
from foldspec.spec.exercise import Spec
from foldspec.suites.entries import Parts, restored

FORMAT = 2
MANIFEST, TENSORS = "manifest.json", "tensors.safetensors"
CONTENTS = frozenset({MANIFEST, TENSORS})
MAX_BYTES = 50 * 10**6
SMALL_NOTE = "The suite was made with --small, and holds no large case."


@dataclass(frozen=True)
class Suite:
    """`notes` say what it leaves out. Every report that is made with it carries them."""

    folder: Path
    spec: Spec
    manifest: dict[str, Any]
    trials: list[Trial]
    notes: tuple[str, ...] = ()

    def up_to(self, elements: int, purpose: str) -> "Suite":
        dropped = [trial.case for trial in self.trials if trial.case.elements > elements]
        if not dropped:
            return self
        sizes = "; ".join(case.sizes_text for case in dropped)
        note = f"To fit {purpose}, it leaves out {counted(len(dropped), 'large case')}: {sizes}."
        kept = [trial for trial in self.trials if trial.case.elements <= elements]
        return replace(self, trials=kept, notes=(*self.notes, note))


def pack(cases: Mapping[str, Parts]) -> bytes:
    tensors = {
        f"{case}/{part}/{name}": np.asarray(values, order="C")
        for case, parts in cases.items()
        for part, arrays in parts.items()
        for name, values in arrays.items()
    }
    return save(tensors)


def checksum(manifest: dict[str, Any]) -> str:
    """Of the content and not the bytes, so that a change of line endings does no harm."""
    content = {key: value for key, value in manifest.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def read_suite(path: Path) -> Suite:
    folder = path.parent if path.name == MANIFEST else path
    if not folder.is_dir():
        raise FoldspecError(f"{folder} is not a suite: it {'is not a folder' if folder.exists() else 'does not exist'}")
    try:
        manifest = json.loads(_content(folder, MANIFEST))
        if manifest["format"] > FORMAT:
            raise FoldspecError(f"{folder} has format {manifest['format']}, newer than {FORMAT}; upgrade foldspec")
        intact = manifest["sha256"] == checksum(manifest)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise FoldspecError(f"{folder} is damaged: {MANIFEST} is cut short, or is not a suite's manifest") from None
    if not intact:
        raise FoldspecError(f"{folder} is damaged: {MANIFEST} does not match its checksum")
    try:
        tensors = _content(folder, TENSORS)
        if hashlib.sha256(tensors).hexdigest() != manifest["tensors_sha256"]:
            raise FoldspecError(f"{folder} is damaged: {TENSORS} is cut short or altered")
        spec = registry.spec(manifest["exercise"])
        notes = (SMALL_NOTE,) if manifest.get("small") else ()
        return Suite(folder, spec, manifest, _unpack(spec, manifest["cases"], tensors), notes)
    except (ValueError, LookupError, TypeError, SafetensorError) as error:
        raise FoldspecError(f"{folder} is damaged: its manifest and its tensors disagree ({error})") from None


def _content(folder: Path, name: str) -> bytes:
    try:
        if len(content := files.read_at_most(folder / name, MAX_BYTES + 1)) > MAX_BYTES:
            raise FoldspecError(f"{folder} is damaged: {name} is larger than any suite")
        return content
    except OSError as error:
        raise FoldspecError(f"{folder} is not a whole suite: cannot read {name}: {error.strerror}") from None


def _unpack(spec: Spec, entries: list[dict[str, Any]], tensors: bytes) -> list[Trial]:
    cases: dict[str, dict[str, dict[str, Array]]] = defaultdict(lambda: defaultdict(dict))
    for key, array in sorted(load(tensors).items()):
        case_name, part, name = key.rsplit("/", 2)
        cases[case_name][part][name] = array
    if not entries:
        raise ValueError("there are no cases")
    return [restored(spec, entry, cases[entry["name"]]) for entry in entries]
