"""One call, from a case's tensors to what the function takes, and back from what it gives.

A case holds real tensors of fixed ranks. Here they become lists, complex numbers, any rank and a module's state.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from foldspec.definition import modules, tensors
from foldspec.definition.outputs import Form, picked, well_formed
from foldspec.definition.precision import COMPLEX
from foldspec.definition.signature import ELLIPSIS, ELLIPSIS_SHAPE, Field, Signature, count_of

Tensors = dict[str, Tensor]
Forms = Mapping[str, tuple[str | None, Sequence[int]]]


class Invocation:
    """`settings` are the options, and the axes that a constructor takes. `kept` holds a module between calls."""

    def __init__(
        self,
        target: Any,
        signature: Signature,
        inputs: Mapping[str, Tensor],
        settings: Mapping[str, Any],
        kept: dict[object, Any] | None = None,
    ) -> None:
        self._target, self._signature, self._settings, self._kept = target, signature, settings, kept
        self._copies: dict[str, tuple[Tensor, Tensor]] = {}
        self._passed, self._first = dict(inputs), next(iter(inputs.values()))
        if not signature.is_plain:
            self._dtype = next((x.dtype for x in inputs.values() if x.is_floating_point()), torch.float64)
            self._passed = {name: self._as_passed(signature.input[name], x) for name, x in inputs.items()}
        self.arguments = tensors.arguments(self._passed, signature, settings)

    def run(self) -> Any:
        if self._signature.constructor is None:
            return self._target(**self.arguments)
        form = self._dtype, self._first.device
        module = modules.constructed(self._target, self._signature, self._settings, *form, self._kept)
        returned, state = modules.called(module, self._signature, self._passed, self._settings, self.arguments)
        self._passed |= state
        return returned

    def written_to(self) -> Iterator[str]:
        """The inputs that were passed as copies, and did not stay as they were."""
        return (name for name, (was, now) in self._copies.items() if not torch.equal(was, now.reshape(was.shape)))

    def results(self, returned: Any, forms: Forms) -> tuple[Tensors, Tensors, list[str]]:
        """The tensors that it returned, the outputs that are judged, and what is wrong with their form."""
        signature, returns = self._signature, self._signature.returns
        formed = partial(well_formed, on_cpu=self._first.is_cpu)
        if signature.only:
            asked = [each.name for each in signature.returned]
            returned, returns = picked(returned, signature.returned_by_the_reference, asked) if asked else {}, "dict"
        if signature.is_plain:
            outputs, flaws = formed(returned, returns, forms)
            return outputs, outputs, flaws
        wanted = {x.name: self._form(x, *forms[x.name]) for x in signature.returned}
        own, flaws = formed(returned, returns, wanted)
        outputs = own
        if signature.canonical:
            mapped = {} if flaws else map_in(signature.canonical)(returned)
            outputs, flaws = ({}, flaws) if flaws else formed(mapped, returns, wanted)
        updated = {x.name: self._form(x, *forms[x.name]) for x in signature.asked if x.role == "updated"}
        changed, more = formed({name: self._passed[name] for name in updated}, "dict", updated)
        judged: Tensors = {}
        for name, values in (outputs | changed).items():
            judged |= _as_judged(
                signature.output[name], values, forms[name][1], len(self._settings.get(ELLIPSIS_SHAPE, ()))
            )
        return own, judged, flaws + more

    def updated(self, name: str) -> Tensor:
        return self._passed[name]

    def _as_passed(self, field: Field, given: Tensor) -> Tensor:
        values = map_in(field.through)(given.cpu().double()).to(given) if field.through else given
        if field.passed_as in ("int32", "float"):
            values = values.to(torch.int32 if field.passed_as == "int32" else self._dtype)
        if field.state:
            # A module has made its own tensors, and may rely on their strides.
            return values.contiguous() if field.state == "parameter" else _packed(values)
        if field.passed_as == "complex":
            passed = torch.view_as_complex(_packed(values))
            values = passed.detach().clone()
        else:
            passed = _laid_out_like(given, values) if field.is_updated or values is not given else given
        is_copy = passed is not given
        if ELLIPSIS in field.axes:
            passed, first = passed.view(field.with_ellipsis(passed.shape, self._settings)), field.axes.index(ELLIPSIS)
            # No layout of one axis can transpose those that it stands for, so one that has an offset does.
            if given.storage_offset() and len(self._settings[ELLIPSIS_SHAPE]) > 1:
                passed, is_copy = _packed(passed.transpose(first, first + 1)).transpose(first, first + 1), True
        if is_copy and not field.is_updated:
            self._copies[field.name] = values, passed
        return passed

    def _form(self, field: Field, dtype: str | None, shape: Sequence[int]) -> Form:
        lengths: list[int | None] = [None if place == field.varies else size for place, size in enumerate(shape)]
        if field.passed_as == "complex":
            dtype, lengths = dtype and COMPLEX[dtype], lengths[:-1]
        return dtype, field.with_ellipsis(lengths, self._settings)


@cache
def map_in(source: str) -> Callable[[Any], Any]:
    """The source is an author's map, which it binds to this name."""
    names: dict[str, Any] = {}
    exec(compile(source, "<map>", "exec", dont_inherit=True), names)
    return names["mapping"]  # type: ignore[no-any-return]


def _packed(values: Tensor) -> Tensor:
    return values.clone(memory_format=torch.contiguous_format)


def _laid_out_like(given: Tensor, values: Tensor) -> Tensor:
    """A copy, with those strides unless its elements would overlap."""
    if given.is_contiguous() or not all(given.stride()):
        return _packed(values)
    return values.new_empty_strided(given.shape, given.stride()).copy_(values)


def _as_judged(field: Field, values: Tensor, shape: Sequence[int], rank: int) -> Tensors:
    values = torch.view_as_real(values.resolve_conj()) if values.is_complex() else values
    if field.varies is None:
        return {field.name: values.reshape(shape)}
    length = values.shape[field.varies + (rank - 1) * field.axes[: field.varies].count(ELLIPSIS)]
    values = values.reshape([length if place == field.varies else size for place, size in enumerate(shape)])
    # Zeros fill the room that is left. What would not fit is added to the start, so that it still counts.
    room = shape[field.varies]
    zeros = values.new_zeros(
        [-length % room or room * (not length) if place == field.varies else size for place, size in enumerate(shape)]
    )
    first, *rest = torch.split(torch.cat([values, zeros], field.varies), room, field.varies)
    return {field.name: sum(rest, first), count_of(field.name): torch.tensor(length)}
