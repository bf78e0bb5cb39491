"""A case as JSON: saved after a failure, or typed by hand. docs/formats.md describes it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foldspec.definition.case import CALL_FIELDS, Case
from foldspec.definition.packing import Cycle, Packed, packed
from foldspec.definition.spec import Spec
from foldspec.definition.validity import InvalidCase, parse_case, validate, with_call_details
from foldspec.support import files
from foldspec.support.errors import FoldspecError

FORMAT = 2
MAX_BYTES = 2**25


def case_text(case: Case, earlier: Sequence[Case] = ()) -> str:
    record = {"format": FORMAT, "exercise": case.signature.name, **_record(case)}
    record |= {"earlier": [_record(each) for each in earlier]} if earlier else {}
    text = "{\n" + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise _too_large()
    return text


def read_cases(path: Path, specs: Sequence[Spec]) -> list[Case]:
    """The calls that the file holds, in order, for one of the exercises; the last is the case itself."""
    try:
        if len(content := files.read_at_most(path, MAX_BYTES + 1)) > MAX_BYTES:
            raise InvalidCase(f"larger than the limit of {MAX_BYTES >> 20} MB")
        record = json.loads(content, object_pairs_hook=_without_repeats)
        if not isinstance(record, dict):
            raise InvalidCase("must hold one JSON object, with the arguments as its fields")
        if (version := record.pop("format", FORMAT)) not in range(1, FORMAT + 1):
            raise InvalidCase(f"format: this foldspec reads formats 1 to {FORMAT}, not {version}; upgrade it")
        spec, earlier = _spec_of(record, specs), record.pop("earlier", [])
        if not isinstance(earlier, list) or not all(isinstance(each, dict) for each in earlier):
            raise InvalidCase("earlier: must be a list of cases")
        return [case_from(spec, each) for each in (*earlier, record)]
    except OSError as error:
        raise FoldspecError(f"cannot read {path}: {error.strerror}") from None
    except InvalidCase as error:
        raise FoldspecError(f"{path}: {error}") from None
    except UnicodeError:
        raise FoldspecError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        hint = "Write true and false in lower case, names in double quotes, and no comment or trailing comma"
        raise FoldspecError(f"{path} is not JSON: {error}. {hint}.") from None


def _record(case: Case) -> dict[str, Any]:
    inputs, cotangents = packed(case.arrays), packed(case.cotangents)
    if (
        sum(each.size for each in (*inputs.values(), *cotangents.values()) if not isinstance(each, Cycle))
        > MAX_BYTES // 3
    ):
        raise _too_large()
    tensors = {
        entry.name: _written(inputs[entry.name]) for entry in case.signature.inputs if entry.name not in case.options
    }
    backward = {"cotangents": {name: _written(each) for name, each in cotangents.items()}} if cotangents else {}
    return {"dtype": case.dtype, **case.options, **tensors, **case.call_fields, **backward}


def _written(values: Packed) -> Any:
    if not isinstance(values, Cycle):
        return values.tolist()
    core = {} if values.core == values.shape else {"core": values.core}
    return {"shape": values.shape, **core, "repeat": values.pattern.tolist()}


def _too_large() -> FoldspecError:
    return FoldspecError(f"its case is larger than the limit of {MAX_BYTES >> 20} MB")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise InvalidCase(f"{key}: given twice")
        record[key] = value
    return record


def _spec_of(record: dict[str, Any], specs: Sequence[Spec]) -> Spec:
    names, stated = " or ".join(spec.name for spec in specs), record.pop("exercise", None)
    if stated and all(spec.name != stated for spec in specs):
        raise InvalidCase(f"exercise: the case is for {stated}, not {names}. Name that exercise, or its file")

    def fit(spec: Spec) -> tuple[bool, int]:
        return spec.name == stated, len(record.keys() & {*spec.signature.parameters, *spec.signature.input})

    return max(specs, key=fit)


def case_from(spec: Spec, record: dict[str, Any]) -> Case:
    dtype = record.pop("dtype", spec.signature.float_dtypes[0])
    details = {key: record.pop(key, {}) for key in ("layouts", "cotangents")}
    if strays := [key for key, value in details.items() if not isinstance(value, dict)]:
        raise InvalidCase(f"{strays[0]}: must be a JSON object")
    call = {key: record.pop(key) for key in CALL_FIELDS if key in record}
    return validate(spec, with_call_details(parse_case(spec.signature, record, dtype), **details, **call)).packed()
