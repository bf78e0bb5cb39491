"""What earlier calls returned. It is kept alive, so that no allocator can give out its memory by chance."""

from collections import deque
from collections.abc import Iterable, Mapping
from itertools import repeat

import numpy as np
import torch

from foldspec.definition.case import Array

_LARGEST_WATCHED = 2**20
_MOST_KEPT, _MOST_BYTES = 400, 2**24
# The last call's results are compared byte by byte, up to this size.
_LARGEST_COMPARED = 10**5


class Returned:
    def __init__(self) -> None:
        self._last: list[Array] = []
        self._kept: deque[tuple[int, Array]] = deque()
        self._addresses: set[int] = set()
        self._bytes = 0

    def contents(self) -> list[bytes]:
        return [array.tobytes() for array in self._last if array.size <= _LARGEST_COMPARED]

    def hold(self, results: list[Array]) -> None:
        """Until the next call has returned, whatever their size."""
        self._last += results

    def add(
        self, outputs: Mapping[str, torch.Tensor], results: Mapping[str, Array], inputs: Iterable[Array]
    ) -> list[str]:
        """Names the outputs that lie in memory which was returned before. A view of an input is no fault.

        `results` are the outputs' views in numpy.
        """
        addresses = {name: output.data_ptr() for name, output in outputs.items()}
        shared = [
            name
            for name, values in results.items()
            if addresses[name] in self._addresses or any(map(np.may_share_memory, repeat(values), self._last))
        ]
        given = list(inputs) if shared else []
        self._last = [values for values in results.values() if values.size <= _LARGEST_WATCHED]
        for name, values in results.items():
            if values.size <= _LARGEST_WATCHED and addresses[name] not in self._addresses:
                self._addresses.add(addresses[name])
                self._kept.append((addresses[name], values))
                self._bytes += values.nbytes
        while len(self._kept) > _MOST_KEPT or self._bytes > _MOST_BYTES:
            address, values = self._kept.popleft()
            self._addresses.remove(address)
            self._bytes -= values.nbytes
        return [name for name in shared if not any(np.may_share_memory(results[name], each) for each in given)]
