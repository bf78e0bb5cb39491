"""Random edits of a case's tensors. Some make it regular enough for a shortcut, and some put a flaw in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldspec.definition.calls import with_cotangents
from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Rng
from foldspec.definition.values import round_below
from foldspec.generation.space import Space

PERTURBATIONS = ("inner", "last", "repeat", "stray", "edge")


def perturbed(values: Array, kind: str, rng: Rng) -> Array:
    """One element of the last row is flipped, is off by one, or repeats one nearby or, as a stray, the very last.

    At an edge, the first element of a tile repeats the last of the tile before it.
    """
    flat, length = values.flatten(), values.shape[-1] if values.ndim else 1
    place = flat.size - 1 if kind == "last" else flat.size - length + int(rng.integers(length // 8, length // 4 + 1))
    if kind == "edge":
        place = flat.size - length + round_below(length) % length
    if flat.dtype == bool:
        flat[place] = not flat[place]
    else:
        copies = {"repeat": flat[max(place - int(rng.integers(2, 6)), 0)], "stray": flat[-1], "edge": flat[place - 1]}
        flat[place] = copies.get(kind, abs(flat[place] - 1))
    return flat.reshape(values.shape)


def with_floats_from(numbers: Sequence[float], case: Case, rng: Rng) -> Case:
    """Each float is 0, one of a few of the numbers, or a sum of two. Differences, sums and ties then meet them too.

    In half of the cases only the first channel is not 0, so that norms and distances do as well.
    """
    chosen, is_a_line, arrays = [0, *rng.choice([0.5, 1, *numbers], rng.integers(1, 4))], rng.integers(2), {}
    for name in [name for name in case.float_names if rng.random() < 0.85]:
        shape, field = case[name].shape, case.signature.input[name]
        values = rng.choice(chosen, shape) + rng.choice([0, 0, 1, -1], shape) * rng.choice(chosen, shape)
        values = values * (rng.choice([1, -1]) * (np.arange(shape[-1]) == 0 if is_a_line and len(shape) > 1 else 1))
        arrays[name] = np.clip(values + 0.0, field.low, np.inf if field.high is None else field.high)
    return case.with_arrays(**arrays)


@dataclass(frozen=True)
class RandomEdits:
    """`numbers` are whole numbers from the candidate's source. No case costs more than `most`."""

    space: Space
    rng: Rng
    numbers: Sequence[int]
    most: int

    def of(self, case: Case) -> Case | None:
        """One edit, or a few. None if they made the case invalid."""
        for _ in range(self.rng.choice([1, 1, 2, 3])):
            edits = (self._with_one_input_changed, self._resized, self._rearranged)
            case = edits[self.rng.choice(3, p=[0.7, 0.15, 0.15]) if self.space.axes else 0](case)
        return case if self.space.admits(case) else None

    def _length(self, size: int) -> int:
        """Of a stretch, up to `size`. Often it is about one of the numbers."""
        near = [number + step for number in self.numbers for step in (-1, 0, 1, number // 8) if number + step <= size]
        return int(self.rng.choice(near) if near and self.rng.integers(2) else self.rng.integers(1, size + 1))

    def _resized(self, case: Case) -> Case:
        rng, axes = self.rng, self.space.axes
        axis = list(axes)[rng.integers(len(axes))]
        sizes = [axes[axis].least, 2, 2 * case.sizes[axis] + 1, case.sizes[rng.choice(list(axes))]]
        sizes += [
            size for number in self.numbers for size in (number, number + 1, number + number // 4, 2 * number + 1)
        ]
        return self._at(case, axis, max(int(rng.choice(sizes)), axes[axis].least))

    def _rearranged(self, case: Case) -> Case:
        """In all inputs at once, a stretch of the longest axis moves to the end, or is repeated, or is dropped."""
        axis = max(self.space.axes, key=case.sizes.__getitem__)
        size, start = case.sizes[axis], self._place(case.sizes[axis])
        before, inside, after = np.split(np.arange(size), [start, start + self.rng.choice([1, self._length(size)])])
        orders = ((before, after, inside), (before, inside, inside, after), (before, after))
        kept = np.concatenate(orders[self.rng.integers(3)])
        is_counted = any(field.below == axis for field in case.signature.inputs)
        return case if len(kept) < self.space.axes[axis].least or is_counted else self._taken(case, axis, kept)

    def _place(self, size: int) -> int:
        """Anywhere, or on either side of the edge of a tile whose length is one of the numbers."""
        tiles = [number for number in self.numbers if number < size]
        if not tiles or self.rng.integers(2):
            return int(self.rng.integers(size))
        return int(self.rng.choice(np.arange(tile := self.rng.choice(tiles), size, tile)) - self.rng.integers(2))

    def _at(self, case: Case, axis: str, size: int) -> Case:
        if not self.space.fits({**case.sizes, axis: size}, self.most):
            return case
        return self._taken(case, axis, np.sort(np.arange(size) % case.sizes[axis]))

    def _taken(self, case: Case, axis: str, kept: Array) -> Case:
        resized = self.space.generator.take(replace(case, cotangents={}), axis, kept)
        return replace(with_cotangents(resized, self.rng, case.cotangents), layouts=case.strided_inputs)

    def _with_one_input_changed(self, case: Case) -> Case:
        fields = case.signature.inputs
        chances = np.array([0.3 if field.kind == "float" else 1 for field in fields])
        field = fields[self.rng.choice(len(fields), p=chances / chances.sum())]
        values = np.array(case[field.name], ndmin=1)
        change = {"float": self._floats, "int": self._ids, "bool": self._mask}[field.kind]
        alike = [case[each.name] for each in fields if each.kind == field.kind and each.axes == field.axes]
        new = (
            alike[self.rng.integers(len(alike))]
            if self.rng.random() < 0.08
            else change(values).reshape(case[field.name].shape)
        )
        changed = case.with_arrays(**{field.name: new})
        if field.kind == "int" and 0 <= new.min() <= new.max() < self.most and not self.space.admits(changed):
            # The ids may count the places of an axis that is now too short.
            others = (axis for axis in self.space.axes if axis not in field.axes)
            longer = (self._at(case, axis, int(new.max()) + 2).with_arrays(**{field.name: new}) for axis in others)
            changed = next((each for each in longer if self.space.admits(each)), case)
        return changed

    def _stretch(self, values: Array) -> tuple[slice, slice]:
        """Part of one row, or the same part of each: at the start, at the end, or anywhere."""
        rng, size = self.rng, values.shape[-1]
        length, row = self._length(size), int(rng.integers(len(values)))
        start = int(rng.choice([0, size - length, size - length, rng.integers(size - length + 1)]))
        return slice(None) if rng.integers(2) else slice(row, row + 1), slice(start, start + length)

    def _ids(self, values: Array) -> Array:
        rng, rows = self.rng, values.reshape(-1, values.shape[-1])
        first = rng.integers(len(rows)) * rows.shape[1] + self._place(rows.shape[1])
        second = rng.integers(values.size)
        stretch, low, number = self._stretch(rows), int(values.min()), int(rng.choice([*self.numbers, 2]))
        match rng.integers(12):
            case 0:
                rows[:] = np.arange(rows.shape[1])
            case 1:
                rows.flat[:] = np.arange(rows.size)
            case 2:
                rows.flat[:] = np.sort(rows, axis=1 if rng.integers(2) else None)
            case 3:
                rows[:] = rows[0] if rng.integers(2) else rows.flat[first]
            case 4:
                rows[stretch] = rows[stretch][:, :1]
            case 5:
                rows[stretch] += rng.choice([1, -1, number])
            case 6:
                rows.flat[first], rows.flat[second] = rows.flat[second], rows.flat[first]
            case 7:
                rows.flat[first] = rows.flat[second if rng.integers(2) else first - 1]
            case 8:
                # The span of the whole is then the number, or one beside it.
                rows.flat[first] = low + number + rng.integers(-1, 2)
            case 9:
                rows += rng.choice([number, -number, 0]) - rng.choice([low, rows.max()])
            case _:
                rows.flat[first] += rng.choice([-1, 1])
        return rows.reshape(values.shape)

    def _mask(self, values: Array) -> Array:
        rng, rows = self.rng, values.reshape(-1, values.shape[-1])
        match rng.integers(8):
            case 0:
                rows[:] = True
            case 1:
                rows[:] = np.arange(rows.shape[1]) < rows.shape[1] - self._length(rows.shape[1])
            case 2:
                rows[:] = rows[0] if rng.integers(2) else np.sort(rows)[:, ::-1]
            case 3 | 4:
                rows[self._stretch(rows)] = rng.random() < 0.3
            case 5:
                rows[rng.integers(len(rows)), self._length(rows.shape[1]) - 1] ^= True
            case _:
                rows.flat[rng.integers(rows.size)] ^= True
        return rows.reshape(values.shape)

    def _floats(self, values: Array) -> Array:
        rng = self.rng
        slices = np.moveaxis(values, rng.integers(values.ndim), 0)
        first, second = rng.integers(len(slices), size=2)
        match rng.integers(6):
            case 0:
                slices[first] = 0
            case 1:
                slices[first] = slices[second]
            case 2:
                slices[:] = slices[first] if rng.integers(2) else rng.integers(2)
            case 3:
                values += rng.choice([-2, -1, 1, 2]) * rng.choice([*self.numbers, 1])
            case 4:
                values[...] = np.round(values) if rng.integers(2) else np.abs(values)
            case _:
                values.flat[rng.integers(values.size)] += 1
        return values
