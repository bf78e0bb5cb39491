"""One trial as tensors and a manifest's entry, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldspec.definition.case import CALL_FIELDS, Array, Case, Expected
from foldspec.definition.packing import Cycle, Packed, as_arrays, narrowed, packed
from foldspec.definition.precision import PRECISIONS
from foldspec.definition.signature import Field, with_tuples
from foldspec.definition.sketch import Sketch
from foldspec.definition.spec import Region, Spec
from foldspec.definition.validity import validate
from foldspec.judging.trial import Trial

# Arrays by part, such as "input", and then by name.
Parts = Mapping[str, Mapping[str, Array]]
# An entry of the manifest, and its tensors.
Stored = tuple[dict[str, Any], Parts]

_OF_A_REGION = ("clause", "result", "reason", "if_zero")
# Well inside float32's range.
_SHORTENED = (1e-25, 1e30)
# One standard deviation of a result's own rounding.
_MOST_MOVED = 1 / 16


def sketched(trial: Trial, seed: int) -> Trial:
    """As a suite holds it: with sketches of its large results, and in fewer digits."""
    expected = trial.expected.sketched(seed)
    floats = (name for name in expected.tolerances if expected.values[name].dtype.kind == "f")
    values = {**expected.values, **{x: _rounded(expected.values[x], expected.tolerances[x]) for x in floats}}
    tolerances = {name: _shortened(each) for name, each in expected.tolerances.items()}
    return replace(
        trial, expected=replace(expected, values=values, tolerances=tolerances), stored_clauses=trial.clauses
    )


def _rounded(values: Array, tolerances: Array) -> Array:
    """To float32, where that moves none by more than a small share of its tolerance."""
    with np.errstate(all="ignore"):
        short = values.astype(np.float32).astype(values.dtype)
        return short if (np.abs(short - values) <= _MOST_MOVED * tolerances).all() else values


def _shortened(tolerances: Array) -> Array:
    """Rounded up to bfloat16, where that changes none by more than 1/128 of itself or a tiny share of the largest."""
    if not _SHORTENED[0] < tolerances.max() < _SHORTENED[1]:
        return tolerances
    short = tolerances.astype(np.float32)
    bits = short.view(np.uint32) + (short < tolerances)
    return _from_bfloat16(np.asarray((bits + 0xFFFF) >> 16))


def _from_bfloat16(bits: Array) -> Array:
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def _as_stored(tolerances: Array) -> Array:
    """numpy has no bfloat16, so its bits are stored as uint16."""
    with np.errstate(all="ignore"):
        bits = np.asarray(tolerances.astype(np.float32).view(np.uint32) >> 16, np.uint16)
    return bits if np.array_equal(_from_bfloat16(bits), tolerances) else narrowed(tolerances)


def stored(trial: Trial) -> Stored:
    case, expected, regions = trial.case, trial.expected, trial.regions()
    given = {"input": packed(case.arrays), "cotangent": packed(case.cotangents)}
    entry = {
        "name": case.name,
        "public": not trial.private,
        "dtype": case.dtype,
        "options": case.options,
        **{key: vars(case)[key] for key in CALL_FIELDS},
        "repeats": {
            f"{part}/{name}": {"core": each.core, "shape": each.shape}
            for part, arrays in given.items()
            for name, each in arrays.items()
            if isinstance(each, Cycle)
        },
        "sketches": {name: sketch.is_of_exact_values for name, sketch in expected.sketches.items()},
        "needs_float64": expected.needs_float64,
        "regions": [{key: vars(each)[key] for key in _OF_A_REGION} for each in regions],
    }
    parts: Parts = {
        **{
            part: {name: each.pattern if isinstance(each, Cycle) else each for name, each in arrays.items()}
            for part, arrays in given.items()
        },
        "region": {str(place): np.asarray(x.where) for place, x in enumerate(regions) if x.where is not True},
        "expected": expected.values,
        "places": {name: sketch.places for name, sketch in expected.sketches.items()},
        "weights": {name: sketch.weights for name, sketch in expected.sketches.items()},
    }
    narrow = {part: {name: narrowed(np.asarray(x)) for name, x in each.items()} for part, each in parts.items()}
    return entry, narrow | {"tolerance": {name: _as_stored(np.asarray(x)) for name, x in expected.tolerances.items()}}


def restored(spec: Spec, entry: Mapping[str, Any], parts: Parts, widened: dict[tuple[int, str], Array]) -> Trial:
    """Format 1 lacks the fields that are read with a default. Cases that share a tensor share it `widened` too."""

    def given(part: str, fields: Mapping[str, Field]) -> Mapping[str, Array]:
        arrays: dict[str, Packed] = {}
        for name, values in parts[part].items():
            key = id(values), fields[name].dtype(entry["dtype"])
            arrays[name] = values = widened.setdefault(key, values.astype(key[1], copy=False))
            if repeat := entry.get("repeats", {}).get(f"{part}/{name}"):
                arrays[name] = Cycle(values, tuple(repeat["core"]), tuple(repeat["shape"]))
        return as_arrays(arrays)

    call: dict[str, Any] = {key: entry[key] for key in CALL_FIELDS if key in entry} | {
        "frozen": tuple(entry.get("frozen", ())),
        "other_options": with_tuples(entry.get("other_options", {})),
    }
    case = Case(
        spec.signature,
        given("input", spec.signature.input),
        with_tuples(entry["options"]),
        cotangents=given("cotangent", spec.signature.output),
        name=entry["name"],
        low_precision=entry["dtype"] if PRECISIONS[entry["dtype"]].is_low else "",
        **call,
    )
    # Outputs come first, in the signature's order, since the first wrong result is the one reported.
    values = {name: parts["expected"][name] for name in case.asked_shapes} | dict(parts["expected"])
    tolerances = {
        name: _from_bfloat16(each) if each.dtype == np.uint16 else each.astype(np.float64)
        for name, each in parts["tolerance"].items()
    }
    sketches = {
        name: Sketch(parts["places"][name], parts["weights"][name], exact)
        for name, exact in entry.get("sketches", {}).items()
    }
    expected = Expected(values, tolerances, entry["needs_float64"], sketches, case.precision.is_low)
    regions = entry.get("regions") and tuple(
        Region(where=parts["region"].get(str(place), True), **each) for place, each in enumerate(entry["regions"])
    )
    return Trial(spec, validate(spec, case), expected, not entry["public"], frozenset(entry["clauses"]), regions)
