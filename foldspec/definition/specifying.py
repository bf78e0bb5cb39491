"""An exercise's specification, from its declaration and its whole signature."""

import inspect
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import GRADIENT, Array, Arrays, Case, Expected
from foldspec.definition.case_file import case_from
from foldspec.definition.declaration import Declaration, DeclaredClause
from foldspec.definition.hooks import Hook, as_array, as_returned
from foldspec.definition.precision import FLOAT32, PRECISIONS, TF32
from foldspec.definition.signature import CPU, ELLIPSIS, Signature, count_of
from foldspec.definition.spec import Clause, Invariant, Region, Spec
from foldspec.definition.validity import InvalidCase, suggestion
from foldspec.support.errors import FoldspecError

GRADIENTS = "gradients"
# Four times the general clauses' points, so that most of a score is for the exercise itself.
_OWN_POINTS = 28


def spec_of(declaration: Declaration, signature: Signature) -> Spec:
    hooks = declaration.hooks
    for hook in (each.where for each in declaration.clauses.values() if each.where):
        hook.check(signature)
    declared = list(declaration.clauses.values()) if "regions" in hooks else _with_defaults(declaration, signature)
    share = math.ceil(_OWN_POINTS / max(len(declared), 1))
    own = (each.clause if each.is_weighted else replace(each.clause, points=share) for each in declared)
    rules = [*_ranges(signature), *_choices(declaration, signature), *(rule for rule, _ in declaration.conditions)]
    spec = Spec(
        signature,
        inspect.cleandoc(declaration.__doc__ or f"Implement {signature.name}."),
        tuple(dict.fromkeys(rules)),
        general.with_general_clauses(signature, *own, mutation_is_stated=declaration.mutation_is_stated),
        check_values=partial(check_conditions, declaration),
        regions=hooks["regions"].function if "regions" in hooks else partial(_regions, declared),
        invariants=tuple(
            Invariant(text, partial(_holds, hook.check(signature, ("result", "results"))))
            for text, hook in declaration.invariants
        ),
        relations=tuple(declaration.relations),
        traits=hooks.get("traits", _option_traits),
        needs_graph=hooks.get("needs_graph", lambda case: False),
        about=declaration.about,
    )
    _check_links(spec, declaration)
    return spec


def with_examples(declaration: Declaration, spec: Spec) -> Spec:
    examples, stated = dict[str, Case](), dict[str, Arrays]()
    for name, given in declaration.examples.items():
        try:
            if isinstance(given, Case):
                examples[name] = given
                continue
            arguments, is_stated = dict(given), "expected" in given.keys() - spec.signature.parameters
            outputs = arguments.pop("expected") if is_stated else None
            examples[name] = case_from(spec, arguments)
            stated |= {name: _stated(examples[name], outputs)} if is_stated else {}
        except InvalidCase as error:
            raise FoldspecError(f"the example {name} is not valid: {error}") from None
    return replace(spec, examples=examples, stated=stated)


def _stated(case: Case, given: Any) -> Arrays:
    """What the function returns, or a dict of some of its outputs."""
    names = list(case.output_shapes)
    if not isinstance(given, Mapping):
        names = [each.name for each in case.signature.returned]
        parts = [given] if case.signature.returns == "tensor" else given
        if not isinstance(parts, list | tuple) or len(parts) != len(names):
            raise InvalidCase(f"expected: must give {', '.join(names)} in turn, or be a dict of some of them")
        given = dict(zip(names, parts, strict=True))
    outputs = {}
    for name, values in given.items():
        if name not in names:
            raise InvalidCase(f"expected: {name} is no output. {suggestion(str(name), names)}")
        with suppress(ValueError, TypeError):
            outputs[name] = _as_judged(case, name, as_array(values))
        if name not in outputs or outputs[name].shape != case.shape_of(name):
            raise InvalidCase(f"expected: {name} must be numbers of shape {list(case.shape_of(name))}")
    return outputs


def _as_judged(case: Case, name: str, values: Array) -> Array:
    field, shape = case.signature.output[name], case.shape_of(name)
    values = np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values
    if field.varies is not None:
        values = np.pad(values, [(0, room - size) for room, size in zip(shape, values.shape, strict=True)])
    return (values.reshape(shape) if ELLIPSIS in field.axes else values).astype(np.float64)


def with_points(spec: Spec, points: Mapping[str, float]) -> Spec:
    if strays := [name for name in points if name not in spec.clause]:
        raise FoldspecError(f"points: there is no clause named {strays[0]}. {suggestion(strays[0], spec.clause)}")
    clauses = tuple(replace(each, points=points.get(each.id, each.points)) for each in spec.clauses)
    clauses = clauses if general.REAL_SIZES in points else general.with_real_sizes(clauses)
    if not any(each.points for each in clauses):
        raise FoldspecError("points: some clause must have more than 0")
    return replace(spec, clauses=clauses)


def _with_defaults(declaration: Declaration, signature: Signature) -> list[DeclaredClause]:
    """Each output has a clause for whatever no other governs, and so have the gradients. Narrower ones follow it."""
    first, gradients = signature.outputs[0].name, [GRADIENT + x.name for x in signature.inputs if x.differentiable]
    results = [*(x.name for x in signature.outputs if x.role != "length"), *([GRADIENTS] if gradients else [])]
    given = [
        each._replace(output=each.output or (first if each.where else None)) for each in declaration.clauses.values()
    ]
    if strays := [each.output for each in given if each.output and each.output not in (*results, *gradients)]:
        raise FoldspecError(
            f"a clause governs {strays[0]}, which is no result. {suggestion(strays[0], results + gradients)}"
        )
    clauses: list[DeclaredClause] = []
    wholes: dict[str, str] = {}
    for result in results:
        own = next((each for each in given if each.output == result and not each.where), None)
        whole = own or DeclaredClause(default_clause(result, signature, declaration.clauses), result, None, False)
        if result == GRADIENTS:
            after = [each.clause.id for each in clauses if each.output and signature.output[each.output].differentiable]
            whole = whole._replace(clause=replace(whole.clause, after=(*whole.clause.after, *after)))
        wholes[result], parts = whole.clause.id, gradients if result == GRADIENTS else []
        narrower = (each for each in given if each is not own and each.output in (result, *parts))
        clauses += [
            whole,
            *(x._replace(clause=replace(x.clause, after=(wholes[result], *x.clause.after))) for x in narrower),
        ]
    stages = (each for each in given if not each.output)
    return clauses + [x._replace(clause=replace(x.clause, within=x.clause.within or wholes[first])) for x in stages]


def default_clause(result: str, signature: Signature, taken: Collection[str] = ()) -> Clause:
    name = "-".join(re.findall(r"[^\W_]+", result)) or "result"
    name = f"{name}-values" if name in (*general.ALL, *taken) else name
    if result == GRADIENTS:
        more = " and parameter" * (signature.constructor is not None)
        rule = f"Each float result has the right gradient for each float input{more}."
        return Clause(name, rule, reading=general.GRADIENT_READING)
    return Clause(name, f"{result} must have the values that the statement gives.")


def _regions(declared: list[DeclaredClause], case: Case, expected: Expected) -> Iterator[Region]:
    """An element is blamed on the first region that holds it, so the narrower ones come first."""
    for clause, output, where, _ in sorted(declared, key=lambda each: (not each.where, each.output == GRADIENTS)):
        results = (
            [GRADIENT + name for name in case.differentiated] if output == GRADIENTS else [output] if output else []
        )
        stages = tuple(each.clause.id for each in declared if each.clause.within == clause.id)
        if output and not where and count_of(output) in expected.values:
            yield Region(clause.id, count_of(output))
        for result in (each for each in results if each in expected.values):
            yield Region(clause.id, result, _where(clause, where, case, result) if where else True, stages=stages)


def _where(clause: Clause, where: Hook, case: Case, result: str) -> Any:
    found, shape = as_array(where(case)), case.shape_of(result)
    pairs = zip(found.shape[::-1], shape[::-1], strict=False)
    if found.dtype != bool or found.ndim not in (0, len(shape)) or any(own not in (1, size) for own, size in pairs):
        raise FoldspecError(
            f"`where` of the clause {clause.id} gave {found.dtype} of shape {list(found.shape)}. It must give "
            f"one bool, or bools with as many axes as {result}, {list(shape)}, each of that size or 1"
        )
    return found


def check_conditions(declaration: Declaration, case: Case) -> None:
    for rule, hook in declaration.conditions:
        if not is_true(hook, hook(case)):
            raise InvalidCase(f"{', '.join(hook.names)}: breaks this rule: {rule}")


def is_true(hook: Hook, answer: Any) -> bool:
    """Of a tensor, whether it is true throughout."""
    if answer is None:
        raise FoldspecError(f"{hook} returned None, and must say True or False")
    return answer if isinstance(answer, bool) else bool(as_array(answer).all())


def _holds(hook: Hook, case: Case, results: Arrays) -> bool | None:
    answer = hook(
        case, results=results, result=as_returned(case.signature, results) if "result" in hook.names else None
    )
    return None if answer is None else is_true(hook, answer)


def _option_traits(case: Case) -> Iterator[str]:
    for name, default in case.signature.defaults.items():
        yield f"when {name} is {case.option(name)!r}"
        if case.option(name) != default:
            yield f"when {name} is not {default!r}"
    for field in case.signature.inputs:
        if field.optional:
            yield f"when {field.name} is {'None' if field.name in case.options else 'given'}"
        if field.kind == "bool" and field.axes:
            yield from [f"when {field.name} holds a False"] if not case[field.name].all() else []
            yield from [f"when a row of {field.name} is all False"] if not np.all(case[field.name].any(-1)) else []


def rule_of_floats(signature: Signature) -> str:
    where = "on the CPU" if signature.device == CPU else "on a device other than the CPU, as all tensors are"
    dtypes = dict.fromkeys(PRECISIONS[each].storage for each in reversed(signature.float_dtypes))
    more = " Matrix products may use TF32." * (TF32.name in signature.dtypes and FLOAT32.name not in signature.dtypes)
    return f"Floats are finite, {where}, and all {' or all '.join(dtypes)}.{more}"


def _ranges(signature: Signature) -> Iterator[str]:
    if signature.has_floats:
        yield rule_of_floats(signature)
    yield "No tensor is empty. Each may have any strides."
    if any(field.is_updated and not field.state for field in signature.inputs):
        yield "What is changed in place shares no memory, and needs no gradient."
    if any(field.passed_as == "complex" for field in signature.inputs):
        yield "Complex tensors are complex64 beside float32 and complex128 beside float64, and count as floats."
    for field in signature.inputs:
        if field.through:
            yield from (
                [f"{field.label if field.key else field.name} {field.constraint}, up to rounding."]
                if field.constraint
                else []
            )
        elif field.state and field.kind != "float":
            continue
        elif field.below:
            yield f"{field.label if field.key else field.name} lies in [{field.low}, {field.below})."
        elif field.low is not None or field.high is not None:
            bounds = [
                f"at {word} {value:,.10g}"
                for word, value in (("least", field.low), ("most", field.high))
                if value is not None
            ]
            yield f"{field.label if field.key else field.name} is {' and '.join(bounds)}."


def _choices(declaration: Declaration, signature: Signature) -> Iterator[str]:
    """A solution cannot guess the limits of an axis, or the values that an option takes."""
    for name, axis in declaration.axes.items():
        yield from [f"{name} is at least {axis.least}."] if axis.least > 1 else []
        yield from [f"{name} is at most {axis.most:,}."] if axis.most else []
    described = set().union(*(hook.inputs_named(signature) for _, hook in declaration.conditions))
    for name, default in signature.defaults.items():
        values = [default, *declaration.option_values.get(name, ())]
        if len(words := dict.fromkeys(map(repr, values))) > 1 and any(isinstance(each, str) for each in values):
            yield f"{name} is one of {', '.join(words)}."
        elif name not in described and len(numbers := {x for x in values if type(x) in (int, float)}) > 1:
            yield f"{name} is {'None or ' * (None in values)}from {min(numbers)!r} to {max(numbers)!r}."


def _check_links(spec: Spec, declaration: Declaration) -> None:
    if taken := [name for name in declaration.clauses if name in general.ALL]:
        raise FoldspecError(f"every exercise has a clause named {taken[0]}; give yours another id")
    done = set[str]()
    for clause in spec.clauses:
        if strays := [name for name in (*clause.after, clause.within) if name and name not in done]:
            raise FoldspecError(f"the clause {clause.id} names {strays[0]}, which is no clause that comes before it")
        if clause.example and clause.example not in declaration.examples:
            raise FoldspecError(f"the clause {clause.id} names {clause.example}, which is no example")
        done.add(clause.id)
