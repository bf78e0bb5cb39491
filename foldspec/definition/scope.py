"""An exercise as one run asks it: in some precisions, for some of its outputs, or on another device."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import CONNECTED, GRADIENT, Case, Expected
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Draft, Enumeration, Rng
from foldspec.definition.packing import Cycle, as_arrays, as_stored
from foldspec.definition.precision import FLOAT64, PRECISIONS, dtypes_named
from foldspec.definition.signature import CPU, DEVICES, Signature, count_of
from foldspec.definition.spec import Clause, Region, Spec
from foldspec.definition.specifying import GRADIENTS, default_clause, rule_of_floats
from foldspec.definition.validity import suggestion
from foldspec.support.errors import FoldspecError

# As a multiple of an input's scale.
_FAR = 16


@dataclass(frozen=True)
class Scope:
    """As the fields of `Signature`. One that is empty leaves the exercise's own."""

    dtypes: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    device: str = CPU

    @staticmethod
    def parse(dtypes: Any = (), only: Collection[str] = (), device: object = CPU) -> "Scope":
        if (name := str(device).strip().lower()) not in DEVICES:
            raise FoldspecError(f"device: choose from {', '.join(DEVICES)}; not {name:.40}")
        outputs = re.findall(r"[^,\s]+", only if isinstance(only, str) else " ".join(only))
        return Scope(dtypes_named(dtypes), tuple(outputs), name)

    @staticmethod
    def of(signature: Signature) -> "Scope":
        return Scope(signature.dtypes, signature.only, signature.device)

    def fits(self, spec: Spec) -> bool:
        return spec.signature.output.keys() >= set(self.only)

    def spec(self, whole: Spec) -> Spec:
        signature = self._signature(whole.signature)
        if signature == whole.signature:
            return whole
        has_float64 = FLOAT64.name in signature.float_dtypes
        floats = {rule_of_floats(whole.signature): rule_of_floats(signature)}
        spec = replace(
            whole,
            signature=signature,
            clauses=tuple(each for each in whole.clauses if has_float64 or each.id != general.FLOAT64),
            valid_inputs=tuple(floats.get(rule, rule) for rule in whole.valid_inputs),
            examples={name: adopted(signature, each) for name, each in whole.examples.items()},
        )
        return _for_some_outputs(spec) if signature.only else spec

    def exercise(self, whole: Exercise) -> Exercise:
        if (spec := self.spec(whole.spec)) is whole.spec:
            return whole
        signature, generator = spec.signature, whole.generator

        def build(rng: Rng, draft: Draft) -> Case:
            """A low precision gets the values of float32, rounded. In half of the cases they are milder."""
            precision = PRECISIONS[draft.dtype]
            case = generator.build(rng, replace(draft, dtype=precision.held_as))
            if precision.is_low:
                case = (_milder(case) if rng.integers(2) else case).with_dtype(draft.dtype)
            return adopted(signature, case)

        def outputs(case: Case) -> list[str]:
            return [name for name in generator.outputs(case) if name in case.asked_shapes]

        def exhaustive(rng: Rng) -> Enumeration:
            assert generator.exhaustive
            found = generator.exhaustive(rng)
            return replace(found, cases=[adopted(signature, each) for each in found.cases])

        first = next(each for each in spec.clause if each not in general.ALL)
        mistakes = {
            name: each if each.clause in spec.clause else replace(each, clause=first)
            for name, each in whole.oracle.mistakes.items()
            if each.clause in spec.clause or each.clause != general.FLOAT64
        }
        own = replace(generator, build=build, outputs=outputs, exhaustive=generator.exhaustive and exhaustive)
        return Exercise(spec, replace(whole.oracle, mistakes=mistakes), own, whole.file)

    def _signature(self, whole: Signature) -> Signature:
        names = [each.name for each in whole.outputs if each.role != "length"]
        if strays := [name for name in self.only if name not in names]:
            raise FoldspecError(f"only: {whole.name} has no output {strays[0]:.80}. {suggestion(strays[0], names)}")
        only = tuple(name for name in names if name in self.only and len(set(self.only)) < len(names))
        if only and whole.canonical:
            raise FoldspecError(f"only: the results of {whole.name} are compared after a map, which needs them all")
        if self.dtypes and not whole.has_floats:
            raise FoldspecError(f"dtype: {whole.name} takes no float")
        halves = [name for name in self.dtypes if PRECISIONS[name].half]
        if halves and any(each.passed_as == "complex" for each in whole.inputs + whole.outputs):
            raise FoldspecError(f"dtype: {whole.name} has complex tensors, which cannot be in {halves[0]}")
        return replace(whole, dtypes=self.dtypes or whole.dtypes, only=only, device=self.device)


def _milder(case: Case) -> Case:
    """A far offset or a wide spread becomes its root, since few digits leave nothing of an ordinary value beside it."""
    arrays = {}
    for field in (x for x in case.signature.inputs if x.kind == "float" and x.low is x.high is None and not x.through):
        stored = case.stored[field.name]
        values = (stored.pattern if isinstance(stored, Cycle) else stored).astype(np.float64) / field.scale
        if abs(offset := values.mean()) > _FAR or values.std() > _FAR:
            centred = (case[field.name] / field.scale - offset) / max(values.std(), 1) ** 0.5
            arrays[field.name] = field.scale * (centred + offset / max(abs(offset), 1) ** 0.5)
    return case.with_arrays(**arrays) if arrays else case


def adopted(signature: Signature, case: Case) -> Case:
    """In a dtype that is supported, and with the cotangents of the outputs that are asked for."""
    asked = {each.name for each in signature.asked}
    kept = {name: each for name, each in as_stored(case.cotangents).items() if name in asked}
    case = replace(case, signature=signature, cotangents=as_arrays(kept))
    return case if case.dtype in signature.float_dtypes else case.with_dtype(signature.float_dtypes[0])


def _for_some_outputs(spec: Spec) -> Spec:
    """A clause for each, and one for their gradients. The exercise's own become stages, which a diagnosis may name."""
    signature = spec.signature
    results = [*signature.only, *[GRADIENTS] * any(each.differentiable for each in signature.asked)]
    own = [each for each in spec.clauses if each.id not in general.ALL]
    share = round(sum(each.points for each in own) / len(results), 2)
    ids = [default_clause(result, signature).id for result in results]
    wholes = [
        replace(default_clause(result, signature), points=share, after=tuple(ids[:-1]) if result == GRADIENTS else ())
        for result in results
    ]
    stages = [
        replace(each, after=(), within=ids[0], points=0)
        for each in own
        if each.id not in ids
        and all(each.rule != default_clause(x, signature).rule for x in (*signature.output, GRADIENTS))
    ]
    clauses = [replace(x, after=tuple(ids)) if x.id == general.FLOAT64 else x for x in spec.clauses if x not in own]
    place = spec.clauses.index(own[0])
    clauses[place:place] = [*wholes, *stages]
    regions = partial(_regions, wholes, results)
    return replace(spec, clauses=tuple(clauses), regions=regions, invariants=(), relations=())


def _regions(clauses: Sequence[Clause], results: Sequence[str], case: Case, expected: Expected) -> Iterator[Region]:
    gradients = [CONNECTED, *(GRADIENT + name for name in case.differentiated)]
    for clause, result in zip(clauses, results, strict=True):
        names = gradients if result == GRADIENTS else [count_of(result), result]
        yield from (Region(clause.id, name) for name in names if name in expected.values)
