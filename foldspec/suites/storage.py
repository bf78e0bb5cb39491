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

from foldspec.definition.case import Array
from foldspec.definition.layout import laid_out
from foldspec.definition.signature import Signature
from foldspec.definition.spec import Spec
from foldspec.definition.specifying import with_points
from foldspec.judging.trial import Trial
from foldspec.suites.entries import Parts, restored
from foldspec.suites.own_exercise import stored_spec
from foldspec.support import files
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import counted

FORMAT = 2
MANIFEST, TENSORS = "manifest.json", "tensors.safetensors"
CONTENTS = frozenset({MANIFEST, TENSORS})
MAX_BYTES = 50 * 10**6
# In bytes. To name an equal of a smaller tensor would save nothing.
_LEAST_SHARED = 256
# Beyond what `generate --seed` accepts, so that the cases for diagnosis are no suite's private ones.
PROBE_SEED = 2**128
SMALL_NOTE = "The suite was made with --small, and holds no large case."


@dataclass(frozen=True)
class Suite:
    """`notes` say what it leaves out. Every report that is made with it carries them.

    `spec` has the suite's own layout and points, and `signature` is the one that the exercise's own solutions have.
    """

    folder: Path
    spec: Spec
    manifest: dict[str, Any]
    signature: Signature
    trials: list[Trial]
    probes: list[Trial]
    notes: tuple[str, ...] = ()

    @property
    def is_built_in(self) -> bool:
        return not (own := self.manifest.get("own")) or own.get("built_in", False)

    def on(self, device: str) -> "Suite":
        return replace(self, spec=replace(self.spec, signature=replace(self.spec.signature, device=device)))

    def up_to(self, elements: int, purpose: str) -> "Suite":
        dropped = [trial.case for trial in self.trials if trial.case.elements > elements]
        if not dropped:
            return self
        sizes = "; ".join(case.sizes_text for case in dropped)
        note = f"To fit {purpose}, it leaves out {counted(len(dropped), 'large case')}: {sizes}."
        kept = [trial for trial in self.trials if trial.case.elements <= elements]
        return replace(self, trials=kept, notes=(*self.notes, note))


def pack(cases: Mapping[str, Parts]) -> tuple[bytes, dict[str, str]]:
    """The file of tensors; and for each tensor that it leaves out, the name of an equal one that it holds."""
    tensors, copies, firsts = {}, {}, dict[object, str]()
    for case, parts in cases.items():
        for part, arrays in parts.items():
            for name, values in arrays.items():
                key = f"{case}/{part}/{name}"
                if (first := firsts.setdefault(identity(values), key)) == key:
                    tensors[key] = np.asarray(values, order="C")
                else:
                    copies[key] = first
    return save(tensors), copies


def identity(values: Array) -> object:
    """Equal for the tensors that are stored once."""
    if values.nbytes < _LEAST_SHARED:
        return object()
    return values.dtype, values.shape, hashlib.sha256(values.tobytes()).digest()


def checksum(manifest: dict[str, Any]) -> str:
    """Of the content and not the bytes, so that a change of line endings does no harm."""
    content = {key: value for key, value in manifest.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def read_suite(path: Path) -> Suite:
    folder = path.parent if path.name == MANIFEST else path
    try:
        return _opened(folder, *checked(folder))
    except (ValueError, LookupError, TypeError, SafetensorError) as error:
        raise FoldspecError(f"{folder} is damaged: its manifest and its tensors disagree ({error})") from None


def checked(folder: Path) -> tuple[dict[str, Any], bytes]:
    """The manifest and the tensors, which match their checksums."""
    if folder.is_dir() and not (folder / MANIFEST).exists() and (inner := next(folder.glob(f"*/{MANIFEST}"), None)):
        raise FoldspecError(f"{folder} holds several suites; name one, as in {inner.parent}")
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
    tensors = _content(folder, TENSORS)
    if hashlib.sha256(tensors).hexdigest() != manifest["tensors_sha256"]:
        raise FoldspecError(f"{folder} is damaged: {TENSORS} is cut short or altered")
    return manifest, tensors


def _content(folder: Path, name: str) -> bytes:
    try:
        if len(content := files.read_at_most(folder / name, MAX_BYTES + 1)) > MAX_BYTES:
            raise FoldspecError(f"{folder} is damaged: {name} is larger than any suite")
        return content
    except OSError as error:
        raise FoldspecError(f"{folder} is not a whole suite: cannot read {name}: {error.strerror}") from None


def _built_in_spec(folder: Path, name: str) -> Spec:
    """An older suite of a built-in exercise holds only its name."""
    from foldspec.authoring import registry

    if name not in registry.BUILT_IN:
        raise FoldspecError(f"{folder} is for {name}, which this foldspec does not have; make it again from its file")
    return registry.spec(name)


def _opened(folder: Path, manifest: dict[str, Any], tensors: bytes) -> Suite:
    own = manifest.get("own")
    plain = stored_spec(own) if own else _built_in_spec(folder, manifest["exercise"])
    spec = with_points(plain, manifest.get("points", {}))
    spec = replace(spec, signature=laid_out(spec.signature, manifest.get("layout", ())))
    cases: dict[str, dict[str, dict[str, Array]]] = defaultdict(lambda: defaultdict(dict))
    held = load(tensors)
    held |= {key: held[first] for key, first in manifest.get("copies", {}).items()}
    for key, array in sorted(held.items()):
        case, part, tensor = key.split("/", 2)
        cases[case][part][tensor] = array
    widened: dict[tuple[int, str], Array] = {}
    trials, probes = (
        [restored(spec, entry, cases[entry["name"]], widened) for entry in entries]
        for entries in (manifest["cases"], own["probes"] if own else ())
    )
    if not trials:
        raise ValueError("there are no cases")
    notes = (*([SMALL_NOTE] if manifest.get("small") else []), *manifest.get("notes", ()))
    return Suite(folder, spec, manifest, plain.signature, trials, probes, notes)
