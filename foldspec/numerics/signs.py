"""Whether results depend on the signs of singular vectors, eigenvectors or a QR factor, which no statement fixes."""

from typing import Any

import torch

from foldspec.definition.case import Case, Expected
from foldspec.definition.torch_private import DispatchMode
from foldspec.numerics.reference import Reference, inputs_of, results_of

# The results whose first column changes its sign, and those whose first row does.
_FLIPPED = {"_linalg_svd": ((0,), (2,)), "_linalg_eigh": ((1,), ()), "linalg_qr": ((0,), (1,))}


class _OtherSigns(DispatchMode):  # type: ignore[no-untyped-call]
    has_flipped = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        for axis, places in zip((-1, -2), _FLIPPED.get(op.overloadpacket.__name__, ()), strict=False):
            for each in (result[place] for place in places if result[place].dim() > 1 and result[place].numel()):
                torch.select(each, axis, 0).neg_()
                self.has_flipped = True
        return result


def depends_on_signs(reference: Reference, case: Case, expected: Expected) -> str | None:
    """The first output that does."""
    signs = _OtherSigns()  # type: ignore[no-untyped-call]
    results = results_of(reference, case, inputs_of(case), signs)
    changed = (name for name in case.output_shapes if not expected.accepts(name, results[name].numpy()).all())
    return next(changed, None) if signs.has_flipped else None
