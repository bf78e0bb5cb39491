"""What running the reference shows of its outputs, and of the memory that it needs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from hypothesis import strategies as st

from foldspec.authoring.formulas import formula_for, room_for
from foldspec.definition import tensors
from foldspec.definition.axes import names_in
from foldspec.definition.case import CONNECTED, GRADIENT, Case
from foldspec.definition.declaration import Declaration
from foldspec.definition.generator import Draft, Generator
from foldspec.definition.invocation import Invocation
from foldspec.definition.parameters import with_tied_axes
from foldspec.definition.precision import DEFAULT_DTYPES, FLOAT64
from foldspec.definition.signature import ELLIPSIS_SHAPE, Field, Kind, Returns, Signature, Sizes, count_of
from foldspec.definition.tensors import tensors_in
from foldspec.definition.torch_private import DispatchMode
from foldspec.generation.drawing import draw
from foldspec.numerics.reference import unfused
from foldspec.support.errors import FoldspecError

_PROBES = 36
_CONTAINERS: dict[Returns, type] = {"dict": dict, "tuple": tuple, "list": list}
_DTYPES = (*DEFAULT_DTYPES, "int64", "int32", "int16", "int8", "uint8", "bool")
# An operation costs as much as this many elements, however small it is.
_PER_OPERATION = 300
# The memory that is reckoned for one tensor holds so many results, with their errors and gradients.
_RESULTS_PER_TENSOR = 6
# So many tensors are slight beside one that has a further axis.
_SLIGHT, _MOST_PROBED = 8, 64

# Calls the reference on a case, or says why it cannot.
Run = Callable[[Case], tuple[Any, Invocation]]


class Prober:
    """Ordinary cases of an exercise whose outputs are not known yet."""

    def __init__(self, signature: Signature, generator: Generator, run: Run) -> None:
        self._signature, self._generator, self._run, self._rng = signature, generator, run, np.random.default_rng(0)

    def case(self, sizes: Sizes, dtype: str, options: Mapping[str, Any]) -> Case:
        plain = {each.name: next(iter(each.levels.values())) for each in self._generator.factors}
        sizes = {**sizes, **self._signature.tied_sizes(options)}
        return self._generator.build(
            self._rng, Draft(sizes, dtype, options, draw(st.fixed_dictionaries(plain), self._rng))
        )

    def outputs(self, declaration: Declaration) -> Signature:
        cases = [self._any_case(number) for number in range(_PROBES)]
        # With gradients on, to see which outputs have them.
        returned, invocations = zip(*(self._run(replace(case, autograd="forward_only")) for case in cases), strict=True)
        forms = {_form_of(each, declaration) for each in returned}
        if len(forms) > 1:
            raise FoldspecError("the reference must return the same keys, or as many tensors, whatever its arguments")
        ((returns, names),) = forms
        outputs = [tensors.named(each, names) for each in returned]
        declared = self._signature.output
        fields = tuple(self._field(name, declared.get(name), cases, [each[name] for each in outputs]) for name in names)
        fields += tuple(Field(count_of(x.name), "int", (), role="length") for x in fields if x.varies is not None)
        for field in (each for each in self._signature.inputs if each.is_updated):
            if field.name in names:
                raise FoldspecError(
                    f"{field.name} is updated, and so is a result already; give the output another name"
                )
            # A buffer that carried a gradient would keep the graph of every step alive.
            is_detached = bool(field.state) and not any(each.updated(field.name).requires_grad for each in invocations)
            fields += (_after_the_call(field, is_detached),)
        if not fields:
            raise FoldspecError("the reference returns None. Name the inputs that it changes in updates=[...].")
        has_gradients = any(field.differentiable for field in fields)
        inputs = tuple(
            replace(each, differentiable=each.differentiable and has_gradients) for each in self._signature.inputs
        )
        return with_tied_axes(replace(self._signature, inputs=inputs, outputs=fields, returns=returns))

    def temporaries(self, signature: Signature) -> tuple[tuple[str, ...], ...]:
        """What the reference holds beyond its inputs and outputs, with the least options or with the largest."""
        whole = {each.name: self._values(each.name) for each in signature.options if each.annotation == "int"}
        least, most = (self._excess(signature, {x: pick(each) for x, each in whole.items()}) for pick in (min, max))
        return tuple((*axes, str(factor)) for axes, factor in (least | most).items())

    def _excess(self, signature: Signature, whole: Mapping[str, int]) -> Counter[tuple[str, ...]]:
        """For each product of axes, a multiple of it. Each operation is seen to grow with each axis in turn."""
        options = {**signature.defaults, **whole}
        # Past the options, a size such as min(k,N) has stopped growing.
        capped = {x for shape in signature.shapes for axis in shape if "min(" in axis for x in names_in(axis)}
        past = min(max((whole[name] for name in capped & whole.keys()), default=4), _MOST_PROBED)
        base = self.case({x: max(past, 4) if x in capped else 4 for x in signature.free_axes}, FLOAT64.name, options)
        grown = {
            x: self.case({**base.sizes, x: 6 * base.sizes[x]}, FLOAT64.name, base.options) for x in signature.free_axes
        }
        cases = [base, *grown.values()]
        counts = [self._elements(case) for case in cases]
        if len(set(map(len, counts))) > 1:
            # A Python loop runs along an axis, and costs by all that it does.
            counts = [[sum(each) // 8 + _PER_OPERATION * len(each) // 8] for each in counts]

        def by_growth(counts: Iterable[Sequence[int]]) -> dict[tuple[str, ...], list[float]]:
            """For each product of axes, the multiples of it that occur."""
            found = defaultdict[tuple[str, ...], list[float]](list)
            for first, *others in filter(all, zip(*counts, strict=True)):
                ratios = (max(case.sizes[axis] / base.sizes[axis], 2) for axis, case in grown.items())
                powers = (math.ceil(math.log(x / first, ratio) - 0.4) for x, ratio in zip(others, ratios, strict=True))
                axes = tuple(Counter(dict(zip(grown, powers, strict=True))).elements())
                found[axes].append(first / math.prod(base.sizes[axis] for axis in axes))
            return found

        declared = by_growth(signature.elements(case.sizes | signature.tied_sizes(case.options)) for case in cases)
        held = {axes: max(*each, sum(each) / _RESULTS_PER_TENSOR) for axes, each in by_growth(counts).items() if axes}
        excess = {axes: round(factor - sum(declared.get(axes, ()))) for axes, factor in held.items()}
        wider = {axes: [x for x in (*declared, *held) if Counter(axes) < Counter(x)] for axes in held}
        return Counter({axes: x for axes, x in excess.items() if x > (_SLIGHT if wider[axes] else 0)})

    def _values(self, option: str) -> list[Any]:
        factor = next(each for each in self._generator.options if each.name == option)
        return [draw(each, self._rng) for each in factor.levels.values()]

    def _any_case(self, number: int) -> Case:
        """Some axes pass the options, so that min(k,N) shows as such."""
        signature, rng = self._signature, self._rng
        options = {name: (values := self._values(name))[rng.integers(len(values))] for name in signature.defaults}
        options |= {ELLIPSIS_SHAPE: (-1,)} if ELLIPSIS_SHAPE in options else {}
        sizes = {axis: int(rng.integers(2, 8)) for axis in signature.free_axes}
        if sizes and number >= _PROBES // 3:
            sizes[signature.free_axes[number % len(sizes)]] = int(rng.integers(8, 70))
        return self.case(sizes, signature.float_dtypes[number % len(signature.float_dtypes)], options)

    def _field(self, name: str, declared: Field | None, cases: list[Case], seen: list[torch.Tensor]) -> Field:
        passed_as = "complex" if seen[0].is_complex() else ""
        seen = [torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in seen]
        dtypes = [str(each.dtype).removeprefix("torch.") for each in seen]
        follows = bool(cases[0].float_names) and dtypes == [case.dtype for case in cases]
        if not follows and (len(set(dtypes)) > 1 or dtypes[0] not in _DTYPES):
            raise FoldspecError(
                f"{name} must have the inputs' dtype or always one of {', '.join(_DTYPES)}; "
                f"it has {' and '.join(sorted(set(dtypes)))}"
            )
        kind: Kind = "float" if dtypes[0].startswith("float") else "bool" if dtypes[0] == "bool" else "int"
        fixed = None if follows or dtypes[0] in ("int64", "bool") else dtypes[0]
        is_attached = any(each.requires_grad for each in seen)
        field = declared or self._shaped(Field(name, kind, (), differentiable=True), cases, seen)
        # Where the reference itself carries a gradient, grad=False only leaves it unjudged.
        detached, differentiable = field.detached and not is_attached, field.differentiable and is_attached
        shaped = Field(name, kind, field.axes, field.meaning, passed_as=passed_as, varies=field.varies)
        return replace(shaped, differentiable=differentiable, fixed_dtype=fixed, detached=detached)

    def _shaped(self, field: Field, cases: list[Case], seen: list[torch.Tensor]) -> Field:
        name = field.name
        whole = [each.name for each in self._signature.options if each.annotation == "int"]
        settings = [case.sizes | {option: case.option(option) for option in whole} for case in cases]
        ranks = {each.dim() for each in seen}
        axes = [formula_for([each.shape[place] for each in seen], settings) for place in range(min(ranks))]
        if len(ranks) == 1 and axes.count(None) == 1:
            # It follows the data, or else some formula that need not be known.
            varies = axes.index(None)
            axes[varies] = room_for([each.shape[varies] for each in seen], [case.sizes for case in cases])
            field = replace(field, varies=varies)
        if len(ranks) > 1 or None in axes:
            shapes = "; ".join(
                f"{list(each.shape)} at {case.sizes_text}" for each, case in zip(seen[:3], cases, strict=False)
            )
            raise FoldspecError(
                f"{name} must have one rank, and all its axes but one must follow from the sizes and integer options "
                f'({shapes}). If there is a formula, declare it, as in outputs={{"{name}": Float("B N")}}.'
            )
        return replace(field, axes=tuple(filter(None, axes)))

    def _elements(self, case: Case) -> list[int]:
        counts: list[int] = []

        class Counting(DispatchMode):  # type: ignore[no-untyped-call]
            def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                result = op(*args, **(kwargs or {}))
                counts.append(0 if op.is_view else max((each.numel() for each in tensors_in(result)), default=0))
                if op is torch.ops.aten.convolution.default:
                    # It unfolds its input, into a tensor that has neither errors nor a gradient.
                    counts.append(args[0].numel() * math.prod(args[1].shape[2:]) // 4)
                return result

        with unfused(), Counting():  # type: ignore[no-untyped-call]
            self._run(case)
        return counts


def _after_the_call(given: Field, is_detached: bool) -> Field:
    field = Field(
        given.name,
        given.kind,
        given.axes,
        "after the call",
        role="updated",
        detached=is_detached and given.kind == "float",
    )
    if given.passed_as == "float":
        return replace(field, kind="float")
    return (
        replace(field, fixed_dtype="int32") if given.passed_as == "int32" else replace(field, passed_as=given.passed_as)
    )


def _form_of(returned: Any, declaration: Declaration) -> tuple[Returns, tuple[str, ...]]:
    if returned is None:
        return "none", ()
    returns: Returns = next((x for x, kind in _CONTAINERS.items() if isinstance(returned, kind)), "tensor")
    values = returned.values() if returns == "dict" else [returned] if returns == "tensor" else returned
    if (
        strays := [type(each).__name__ for each in values if not isinstance(each, torch.Tensor)]
        if len(values)
        else ["nothing"]
    ):
        raise FoldspecError(
            f"the reference must return a tensor, or a tuple, list or dict of tensors; it returns {strays[0]}"
        )
    given = declaration.output_names
    if isinstance(returned, dict):
        names = list(returned)
    else:
        numbered = [f"result[{place}]" for place in range(len(values))] if returns != "tensor" else ["result"]
        names = given or list(getattr(returned, "_fields", numbered))
    if len(set(names)) != len(values) or not set(given) <= set(names):
        raise FoldspecError(f"outputs names {', '.join(given)}, which is not what the reference returns")
    if bad := [
        x
        for x in names
        if not isinstance(x, str) or x in (CONNECTED, "gradients") or x.startswith(GRADIENT) or "/" in x
    ]:
        raise FoldspecError(f"an output cannot be named {bad[0]!r}")
    return returns, tuple(names)
