"""A suite on disk. Reading needs no pydantic, because exported graders do it too: the checksums vouch for the form."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from foldspec import registry
from foldspec.errors import FoldspecError
from foldspec.judging.trial import Trial
from foldspec.spec.case import Array, Case, Expected
from foldspec.spec.exercise import Spec
from foldspec.spec.validity import validate

FORMAT = 1
MANIFEST, TENSORS = "manifest.json", "tensors.safetensors"
CONTENTS = frozenset({MANIFEST, TENSORS})
MAX_CASES = 150
MAX_BYTES = 20 * 10**6


@dataclass(frozen=True)
class Suite:
    folder: Path
    spec: Spec
    manifest: dict[str, Any]
    trials: list[Trial]


def pack(trials: list[Trial]) -> bytes:
    tensors: dict[str, Array] = {}
    for trial in trials:
        parts = {
            "input": trial.case.arrays,
            "cotangent": trial.case.cotangents,
            "expected": {name: _compact(values) for name, values in trial.expected.values.items()},
            "tolerance": trial.expected.tolerances,
        }
        for part, arrays in parts.items():
            tensors |= {f"{trial.case.name}/{part}/{name}": np.asarray(arrays[name], order="C") for name in arrays}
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
        return Suite(folder, spec, manifest, _unpack(spec, manifest["cases"], tensors))
    except (ValueError, LookupError, TypeError, SafetensorError) as error:
        raise FoldspecError(f"{folder} is damaged: its manifest and its tensors disagree ({error})") from None


def _content(folder: Path, name: str) -> bytes:
    try:
        if (folder / name).stat().st_size > MAX_BYTES:
            raise FoldspecError(f"{folder} is damaged: {name} is larger than any suite")
        return (folder / name).read_bytes()
    except OSError as error:
        raise FoldspecError(f"{folder} is not a whole suite: cannot read {name}: {error.strerror}") from None


def _compact(values: Array) -> Array:
    """The narrowest dtype that loses nothing."""
    with np.errstate(all="ignore"):
        narrower = (values.astype(dtype) for dtype in ("int8", "float32") if np.dtype(dtype).itemsize < values.itemsize)
        return next((each for each in narrower if np.array_equal(each, values)), values)


def _unpack(spec: Spec, entries: list[dict[str, Any]], tensors: bytes) -> list[Trial]:
    parts: dict[tuple[str, str], dict[str, Array]] = defaultdict(dict)
    for key, array in sorted(load(tensors).items()):
        case_name, part, name = key.rsplit("/", 2)
        parts[case_name, part][name] = array
    trials = []
    for entry in entries:
        name = entry["name"]
        case = Case(
            spec.signature, parts[name, "input"], entry["options"], entry["layouts"], parts[name, "cotangent"], name
        )
        # Outputs come first, in the signature's order, since the first wrong result is the one reported.
        values = {key: parts[name, "expected"][key] for key in case.output_shapes} | parts[name, "expected"]
        expected = Expected(values, parts[name, "tolerance"], entry["needs_float64"])
        trials.append(Trial(spec, validate(spec, case), expected, private=not entry["public"]))
    if not trials:
        raise ValueError("there are no cases")
    return trials
