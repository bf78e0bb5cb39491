"""What earlier calls returned. It is kept alive, so that no allocator can give out its memory by chance."""

from collections import deque
from collections.abc import Iterable, Mapping

from torch import Tensor

from foldspec.definition.tensors import array_of

_LARGEST_WATCHED = 2**20
_MOST_KEPT, _MOST_BYTES = 400, 2**24
# The last call's results are compared byte by byte, up to this size.
_LARGEST_COMPARED = 10**5


class Returned:
    """It is given tensors without their graphs."""

    def __init__(self) -> None:
        self._last: list[Tensor] = []
        self._kept: deque[tuple[int, Tensor]] = deque()
        self._addresses: set[int] = set()
        self._bytes = 0

    def contents(self) -> list[bytes]:
        return [array_of(each).tobytes() for each in self._last if each.numel() <= _LARGEST_COMPARED]

    def hold(self, results: list[Tensor]) -> None:
        """Until the next call has returned, whatever their size."""
        self._last += results

    def add(self, outputs: Mapping[str, Tensor], inputs: Iterable[Tensor]) -> list[str]:
        """Names the outputs that lie in memory which was returned before. A view of an input is no fault."""
        spans, last = {name: _span(each) for name, each in outputs.items() if each.numel()}, [*map(_span, self._last)]
        shared = [name for name, span in spans.items() if span.start in self._addresses or _meets(span, last)]
        given = [*map(_span, inputs)] if shared else []
        watched = {name: outputs[name] for name in spans if outputs[name].numel() <= _LARGEST_WATCHED}
        self._last = list(watched.values())
        for name, values in watched.items():
            if spans[name].start not in self._addresses:
                self._addresses.add(spans[name].start)
                self._kept.append((spans[name].start, values))
                self._bytes += values.nbytes
        while len(self._kept) > _MOST_KEPT or self._bytes > _MOST_BYTES:
            address, values = self._kept.popleft()
            self._addresses.remove(address)
            self._bytes -= values.nbytes
        return [name for name in shared if not _meets(spans[name], given)]


def _span(x: Tensor) -> range:
    """Its addresses, from the first to the last."""
    if x.is_contiguous():
        return range(start := x.data_ptr(), start + x.nbytes)
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return range(start := x.data_ptr(), start + (last + 1) * x.itemsize)


def _meets(span: range, others: Iterable[range]) -> bool:
    return any(span.start < each.stop and each.start < span.stop for each in others if each)
