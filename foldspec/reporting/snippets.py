"""A case as plain torch code that needs no foldspec: the call, and each result beside its right value."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldspec.definition.case import GRADIENT, Array, Case
from foldspec.definition.precision import COMPLEX
from foldspec.definition.signature import OWN, TRAINING, Field, count_of, literal
from foldspec.judging.trial import Trial


class Result(NamedTuple):
    """As source, each of them."""

    actual: str
    expected: str
    tolerance: str


def call_code(case: Case) -> str:
    signature = case.signature
    given = [x for x in signature.inputs if not x.state and x.name not in case.options]
    lines, passed = [*_maps(case)], [x for x in signature.parameters if x not in ("*", *case.left_out)]
    for field in (each for each in given if _is_mapped(case, each)):
        lines.append(f"{_leaf(field)} = {_input(case, field)}")

    def value(field: Field) -> str:
        return f"map_of_{_identifier(field)}({_leaf(field)})" if _is_mapped(case, field) else _input(case, field)

    for name in passed:
        held = [each for each in given if each.group == name]
        if name in signature.dicts:
            lines += [f"{name} = {{", *(f"    {x.key or x.name!r}: {value(x)}," for x in held), "}"]
        elif name in signature.lists:
            lines += [f"{name} = [", *(f"    {value(x)}," for x in held), "]"]
        else:
            lines.append(
                f"{name} = {literal(case.options[name]) if name in case.options else value(signature.input[name])}"
            )
    aliased = ((signature.input[name], signature.input[other]) for name, other in case.aliases.items())
    lines += [f"{field.label} = {other.label}" for field, other in aliased]
    lines += _module_lines(case) if signature.constructor is not None else []
    call = f"{signature.name if signature.constructor is None else 'module'}({', '.join(f'{x}={x}' for x in passed)})"
    lines += [
        "",
        call
        if signature.returns == "none"
        else f"result = canonical({call})"
        if signature.canonical
        else f"result = {call}",
    ]
    if terms := [_term(case, signature.output[name], each) for name, each in case.cotangents.items()]:
        lines.append(f"({' + '.join(terms)}).backward()")
    return "\n".join(lines)


def results_code(trial: Trial) -> dict[str, Result]:
    case, expected, found = trial.case, trial.expected, {}
    signature = case.signature
    absent = {x.name for x in signature.inputs if x.state} - {x.name for x in signature.state_under(case.options)}
    fields = {x.name: (x, _output(case, x)) for x in signature.asked if x.role != "length"}
    fields |= {GRADIENT + x: (signature.input[x], f"{_leaf(signature.input[x])}.grad") for x in case.differentiated}
    for name, (field, actual) in fields.items():
        if field.name in absent or ((field.role != "" or name != field.name) and field.name in case.options):
            continue
        values = expected.values[name]
        tolerance = np.broadcast_to(np.asarray(expected.tolerances.get(name, 0.0), float), values.shape)
        if field.varies is not None:
            kept = np.arange(min(int(expected.values[count_of(name)]), values.shape[field.varies]))
            values, tolerance = values.take(kept, field.varies), tolerance.take(kept, field.varies)
        tolerance = tolerance.reshape(_passed_shape(case, field, tolerance))
        allowed = tolerance.sum(-1) if field.passed_as == "complex" else tolerance
        found[name] = Result(actual, _tensor(case, field, values, field.storage(case.dtype)), literal(allowed.tolist()))
    return found


def returned_code(trial: Trial) -> str:
    signature, results = trial.case.signature, results_code(trial)
    values = {field.name: results[field.name].expected for field in signature.returned}
    if signature.returns == "dict":
        return "{\n" + "".join(f"    {name!r}: {each},\n" for name, each in values.items()) + "}"
    if signature.returns in ("tuple", "list"):
        first, last = "()" if signature.returns == "tuple" else "[]"
        return f"{first}\n" + "".join(f"    {each},\n" for each in values.values()) + last
    return next(iter(values.values()), "None")


def afterwards_code(trial: Trial) -> str:
    """What the call has changed, and the gradients."""
    returned = [field.name for field in trial.case.signature.returned]
    return "\n".join(f"{x.actual}  # {x.expected}" for name, x in results_code(trial).items() if name not in returned)


def _is_mapped(case: Case, field: Field) -> bool:
    """An example meets a ready-made constraint already, and needs its map only for the gradient."""
    return bool(field.through) and (not field.constraint or field.name in case.differentiated)


def _maps(case: Case) -> Iterator[str]:
    named = {f"map_of_{_identifier(each)}": each.through for each in case.signature.inputs if _is_mapped(case, each)}
    for name, source in (named | {"canonical": case.signature.canonical}).items():
        yield from [re.sub(r"\bmapping\b", name, source).removeprefix("import torch\n").strip(), ""] if source else []


def _module_lines(case: Case) -> list[str]:
    signature = case.signature
    arguments = ", ".join(f"{x}={literal(case.settings[x])}" for x in signature.constructor or () if x in case.settings)
    state = (f"    {x.name.removeprefix(OWN)!r}: {_input(case, x)}," for x in signature.state_under(case.options))
    return [
        f"torch.set_default_dtype(torch.{case.precision.held_as})",
        f"module = {signature.name}({arguments}).to(torch.{case.precision.storage}).train({case.options[TRAINING]})",
        "torch.set_default_dtype(torch.float32)",
        "module.load_state_dict({",
        *state,
        "}, strict=False)",
    ]


def _identifier(field: Field) -> str:
    return re.sub(r"\W+", "_", field.name).strip("_")


def _leaf(field: Field) -> str:
    if field.state:
        return f"module.get_{field.state}({field.name.removeprefix(OWN)!r})"
    return f"{_identifier(field)}_before_map" if field.through else field.label


def _input(case: Case, field: Field) -> str:
    dtype = {"int32": "int32", "float": case.precision.storage}.get(field.passed_as, field.storage(case.dtype))
    needs_gradient = field.name in case.differentiated and not field.state
    return _tensor(case, field, case[field.name], dtype, ", requires_grad=True" * needs_gradient)


def _output(case: Case, field: Field) -> str:
    signature = case.signature
    if field.role:
        return (
            _leaf(signature.input[field.name])
            if signature.input[field.name].state
            else signature.input[field.name].label
        )
    place = repr(field.name) if signature.returns == "dict" else signature.returned.index(field)
    return "result" if signature.returns == "tensor" else f"result[{place}]"


def _term(case: Case, field: Field, cotangent: Array) -> str:
    output, weights = _output(case, field), _tensor(case, field, cotangent, field.storage(case.dtype))
    if field.varies is not None:
        weights += f".narrow({field.varies}, 0, {output}.shape[{field.varies}])"
    return (
        f"({output} * {weights}.conj()).real.sum()" if field.passed_as == "complex" else f"({output} * {weights}).sum()"
    )


def _passed_shape(case: Case, field: Field, values: Array) -> list[int]:
    return field.with_ellipsis(values.shape, case.options)


def _tensor(case: Case, field: Field, values: Array, dtype: str, more: str = "") -> str:
    held_as = case.precision.held_as if dtype == case.precision.storage else dtype
    values = values.astype(held_as).reshape(_passed_shape(case, field, values))
    if field.passed_as == "complex":
        values, dtype = values[..., 0] + 1j * values[..., 1], COMPLEX[dtype]
    shape = "" if values.size else f".reshape({list(values.shape)})"
    return f"torch.tensor({literal(values.tolist())}, dtype=torch.{dtype}{more}){shape}"
