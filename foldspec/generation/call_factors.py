"""The factors of how a call is made, which hold for every exercise. Each level is an edit of a case."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import prod
from typing import Any

from hypothesis import strategies as st

from foldspec.definition.calls import repeated, with_cotangents, with_layouts
from foldspec.definition.case import Autograd, Case
from foldspec.definition.generator import Factor, Rng
from foldspec.definition.validity import layouts_for
from foldspec.generation import cotangents

Edit = Callable[[Case, Rng], Case]

OUTPUTS, GRADIENTS, SURROUNDING_CALLS = "outputs", "gradients", "surrounding calls"
# A larger tensor keeps its plain layout, since the others take several times its memory.
_LARGEST_LAID_OUT = 2**21


def _as_it_is(case: Case, rng: Rng) -> Case:
    return case


def _setting(**fields: Any) -> Edit:
    return lambda case, rng: replace(case, **fields)


def _pick(rng: Rng, items: Collection[Any]) -> Any:
    return list(items)[rng.integers(len(items))]


def _about_half(rng: Rng, names: list[str]) -> list[str]:
    return [name for name in names if rng.integers(2)]


def _some(rng: Rng, names: list[str]) -> list[str]:
    return _about_half(rng, names) or names[:1]


def small_enough_to_lay_out(case: Case) -> list[str]:
    return [name for name, values in case.stored.items() if prod(values.shape) <= _LARGEST_LAID_OUT]


def _laid_out(kinds: tuple[str, ...], case: Case, rng: Rng) -> Case:
    names = small_enough_to_lay_out(case)
    names = names if rng.integers(2) else _some(rng, names)
    return with_layouts(case, {name: _layout(rng, kinds, len(case.stored[name].shape)) for name in names})


def _layout(rng: Rng, kinds: tuple[str, ...], rank: int) -> str:
    return str(_pick(rng, [layout for layout in layouts_for(rank) if layout.startswith(kinds)]))


def _one_expanded(case: Case, rng: Rng) -> Case:
    return with_layouts(case, {_pick(rng, case.arrays): "expanded"}, axis=int(rng.choice([0, 0, 1, 2])))


def aliasable(case: Case) -> list[tuple[str, str]]:
    """The inputs for which another could be passed, each with that other."""
    forms = {name: (each.shape, each.dtype, name in case.trainable) for name, each in case.stored.items()}
    return [(name, other) for other, name in combinations(forms, 2) if forms[name] == forms[other]]


def with_alias(case: Case, name: str, other: str) -> Case:
    return replace(case.with_arrays(**{name: case[other]}), aliases={name: other})


def _aliased(case: Case, rng: Rng) -> Case:
    return with_alias(case, *_pick(rng, aliasable(case))) if aliasable(case) else case


def row_inputs(case: Case) -> list[str]:
    """The inputs that have a row for each member of the batch."""
    inputs = case.signature.inputs
    return [field.name for field in inputs if field.axes[:1] == inputs[0].axes[:1]]


def with_like_rows(case: Case, differing: str, *, expanded: bool) -> Case:
    """Rows that differ in one input alone invite computing the first and reusing it."""
    alike = [name for name in row_inputs(case) if name != differing]
    case = case.with_arrays(**{name: repeated(case[name]) for name in alike})
    return replace(case, layouts={**case.layouts, **dict.fromkeys(alike, "expanded")}) if expanded else case


def _like_rows(case: Case, rng: Rng) -> Case:
    return with_like_rows(case, _pick(rng, row_inputs(case)), expanded=bool(rng.integers(2)))


def _in_one_buffer(case: Case, rng: Rng) -> Case:
    return with_layouts(case, dict.fromkeys(small_enough_to_lay_out(case), "shared"))


def _frozen(choose: Callable[[Rng, list[str]], Collection[str]], case: Case, rng: Rng) -> Case:
    """Some input always needs a gradient."""
    frozen = choose(rng, case.trainable)
    return replace(case, frozen=tuple(frozen)) if len(frozen) < len(case.trainable) else case


def _without_backward(autograd: Autograd, case: Case, rng: Rng) -> Case:
    """Without a graph to keep, a solution may reuse its buffers, which a second call shows."""
    frozen = (*case.trainable,) if rng.integers(2) else ()
    return replace(case, cotangents={}, autograd=autograd, frozen=frozen, company="before_another_call")


def _strided_cotangents(case: Case, rng: Rng) -> Case:
    return cotangents.laid_out(case, partial(_layout, rng, ("transposed", "permuted", "offset", "padded", "stepped")))


def _cancelling(case: Case, rng: Rng) -> Case:
    return cotangents.cancelling_along(int(rng.integers(4)), case)


def _scaled_cotangents(scale: float, case: Case, rng: Rng) -> Case:
    return with_cotangents(case, rng, case.cotangents, scale)


def _only(choose: Callable[[Rng, list[str]], Collection[str]], case: Case, rng: Rng) -> Case:
    return with_cotangents(case, rng, choose(rng, [name for name in case.output_shapes if name in case.cotangents]))


def _edits(name: str, levels: dict[str, Edit | st.SearchStrategy[Edit]], **traits: Any) -> Factor:
    strategies = {
        level: each if isinstance(each, st.SearchStrategy) else st.just(each) for level, each in levels.items()
    }
    return Factor(name, strategies, usually_baseline=True, **traits)


def _either(make: Callable[..., Case], *settings: Any) -> st.SearchStrategy[Edit]:
    return st.sampled_from([partial(make, setting) for setting in settings])


# These come before the cotangents are made, since they change which outputs have something to show.
OF_INPUTS = (
    _edits("rows", {"unlike": _as_it_is, "alike": _like_rows}),
    _edits(
        "input layout",
        {
            "contiguous": _as_it_is,
            "axis orders": partial(_laid_out, ("transposed", "permuted")),
            "steps": partial(_laid_out, ("sliced", "stepped")),
            "part of a larger one": st.sampled_from([*[partial(_laid_out, ("offset", "padded"))] * 2, _in_one_buffer]),
            "stride 0": _one_expanded,
        },
    ),
    _edits("aliasing", {"none": _as_it_is, "one tensor twice": _aliased}),
)
OF_BACKWARD = (
    _edits(
        OUTPUTS,
        {
            "all": _as_it_is,
            "the last": partial(_only, lambda rng, names: names[-1:]),
            "some": partial(_only, _some),
        },
    ),
    _edits(
        "cotangents",
        {
            "uneven": _as_it_is,
            "from sum()": cotangents.from_sum,
            "from sum(axis)": cotangents.from_partial_sum,
            "strided": _strided_cotangents,
            "sparse": cotangents.sparse,
            "cancelling": _cancelling,
            "of one sign": cotangents.of_one_sign,
            "tiny or huge": _either(_scaled_cotangents, 1e-12, 1e8),
        },
        low_priority=["sparse", "cancelling", "of one sign", "tiny or huge"],
    ),
    _edits(
        GRADIENTS,
        {
            "of all": _as_it_is,
            "of all, upstream": _setting(autograd="upstream"),
            "of all, twice": _setting(autograd="backward_twice"),
            "of all, as parameters": _setting(autograd="as_parameters"),
            "first input frozen": partial(_frozen, lambda rng, names: names[:1]),
            "some frozen": partial(_frozen, _about_half),
            "none": _either(_without_backward, "no_grad", "inference_mode"),
            "forward only": partial(_without_backward, "forward_only"),
        },
        low_priority=["forward only", "of all, as parameters"],
        masking=["none", "forward only"],
    ),
    _edits(
        SURROUNDING_CALLS,
        {
            "none": _as_it_is,
            "after evaluation": st.sampled_from(
                [_setting(company=f"after_{x}") for x in ("no_grad", "inference_mode")]
            ),
            "after other contents": _setting(company="after_other_contents"),
            "before another call": _setting(company="before_another_call"),
        },
    ),
)
BASELINE = {factor.name: factor.baseline for factor in (*OF_INPUTS, *OF_BACKWARD)}
