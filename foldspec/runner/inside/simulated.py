"""A second device without a GPU: real CPU tensors that claim to lie elsewhere, and may not mix with the host's."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from foldspec.definition.torch_private import factories, tree_leaves

ELSEWHERE = torch.device("cpu", 1)
# Whatever is not known to lie on the host is on the device, as what autograd makes is.
_HOST, _DEVICE, _EITHER = "host", "device", "either"
# These leave their result where their first argument is, and take the rest from anywhere.
_MAY_MIX = re.compile(r"__[gs]etitem__|index_put_?|copy_|\w+_as_?|tensor_split|new_tensor|ctc_loss|lstm|gru|rnn_\w+")
# These leave each tensor where it is.
_OF_SEVERAL = re.compile(r"__[gs]et__|grad|backward|broadcast_tensors|atleast_\dd|_pa\w+_sequence")


class SimulatedDevice(TorchFunctionMode):
    """Places are held by storage, so that views need no rule."""

    def __init__(self) -> None:
        self._places: WeakKeyDictionary[torch.UntypedStorage, str] = WeakKeyDictionary()

    def take(self, tensors: Iterable[Tensor]) -> None:
        self._places.update({each.untyped_storage(): _DEVICE for each in tensors})

    def is_on_the_host(self, x: Tensor) -> bool:
        return self._place(x) == _HOST

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if function == Tensor.device.__get__:
            return torch.device("cpu") if self.is_on_the_host(args[0]) or _is_for_a_checkpoint() else ELSEWHERE
        if name in ("numpy", "__array__") and self._place(args[0]) == _DEVICE and not kwargs.get("force"):
            raise TypeError(
                "can't convert a tensor on the device to numpy. Use Tensor.cpu() to copy it to the host first"
            )
        if _OF_SEVERAL.fullmatch(name):
            return function(*args, **kwargs)
        given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        result = args[0].clone() if name == "pin_memory" else function(*args, **kwargs)
        if not any(isinstance(each, Tensor) for each in tree_leaves(result)):
            return result
        if target := self._target(function, name, args, kwargs):
            is_the_same = isinstance(result, Tensor) and given and _storage(result) is _storage(given[0])
            result = result.clone() if is_the_same and self._place(given[0]) != target else result
        else:
            target = self._common_place(name, given)
        own = {_storage(each) for each in given}
        for each in tree_leaves(result):
            if isinstance(each, Tensor) and (storage := _storage(each)) is not None and storage not in own:
                self._places[storage] = target
        return result

    def _place(self, x: Tensor) -> str:
        if (storage := _storage(x)) is None:
            return _EITHER
        # torch.from_numpy is not seen here, and its storage is fixed.
        return self._places.get(storage) or (_DEVICE if storage.resizable() else _HOST)

    def _target(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> str:
        """Where the call itself asks for its result, if it does."""
        positional = (x for x in args[1:] if isinstance(x, str | torch.device)) if name == "to" else iter(())
        if (named := kwargs.get("device") or next(positional, None)) is not None:
            # x.device.type is "cpu" here, and would name a GPU. Unlike a literal, it is a new string.
            is_a_type = named == "cpu" and named is not sys.intern("cpu")
            return _EITHER if is_a_type else _DEVICE if torch.device(named) == ELSEWHERE else _HOST
        if name == "cpu":
            return _HOST
        if name in ("to", "type_as"):
            return self._place([x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)][-1])
        if function in factories() and not (name in ("tensor", "as_tensor", "asarray") and torch.is_tensor(args[0])):
            return _DEVICE if torch.get_default_device() == ELSEWHERE else _HOST
        return ""

    def _common_place(self, name: str, given: list[Tensor]) -> str:
        """As on a GPU, a scalar of the host goes with anything, and so does an index of the host."""
        places = [self._place(each) for each in given]
        shaped = {place for place, each in zip(places, given, strict=True) if each.dim()}
        is_indexed_from_the_device = name == "__getitem__" and places[0] == _HOST and _DEVICE in shaped
        if _MAY_MIX.fullmatch(name) and not is_indexed_from_the_device:
            return places[0]
        if {_HOST, _DEVICE} <= shaped:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {name} got one from the host. "
                "Make it with device=, or move it with .to()"
            )
        # A scalar of the device may be a size or a bound, which is read as a number.
        return next((x for among in (shaped, places) for x in (_DEVICE, _EITHER, _HOST) if x in among), _EITHER)


def _is_for_a_checkpoint() -> bool:
    """It compares the devices of what is saved and what is recomputed, and reads some where this mode is off."""
    frame = sys._getframe(1)
    while frame.f_code.co_name == "__torch_function__" and frame.f_back:
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__") == "torch.utils.checkpoint")


def _storage(x: Tensor) -> torch.UntypedStorage | None:
    """A sparse tensor has none, nor one inside torch.func."""
    with suppress(RuntimeError):
        return x.untyped_storage()
    return None
