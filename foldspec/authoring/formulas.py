"""The simplest formula of axes and options that gives an output's length in every call seen."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement, permutations, product
from typing import Any

import numpy as np

from foldspec.definition.axes import length
from foldspec.definition.case import Array

_DIVISORS = ("2", "3", "4", "8", "16", "32", "64")


def formula_for(lengths: Sequence[int], settings: Sequence[Mapping[str, int]]) -> str | None:
    """`settings` gives, for each call, its axes and its options that are integers."""
    names, wanted = list(settings[0]), np.array(lengths)
    if len(set(lengths)) == 1:
        return str(lengths[0])
    terms = {term: np.array([length(term, each) for each in settings]) for term in _terms(names)}
    simple = [term for term in terms if "//" not in term and "(" not in term]
    sums = [*((term,) for term in terms), *combinations(simple, 2), *combinations(names, 3)]
    sums += [(*three, term) for three in combinations(names, 3) for term in simple if term.count("*") == 1]
    for chosen in sums:
        columns = np.stack([*(terms[term] for term in chosen), np.ones_like(wanted)], axis=1)
        factors = np.linalg.lstsq(columns, wanted)[0].round().astype(int)
        if np.array_equal(columns @ factors, wanted):
            return _written(zip([*chosen, ""], factors.tolist(), strict=True))
    return _strided(wanted, {name: terms[name] for name in names})


def room_for(lengths: Sequence[int], sizes: Sequence[Mapping[str, int]]) -> str:
    """The least product of axes that holds every length seen, or else the largest."""
    products = ["*".join(each) for count in (1, 2, 3) for each in combinations_with_replacement(sizes[0], count)]
    rooms = {each: np.array([length(each, given) for given in sizes]) for each in products or ["64"]}
    ordered = sorted(rooms, key=lambda each: (each.count("*"), rooms[each].sum()))
    return next((each for each in ordered if (rooms[each] >= lengths).all()), ordered[-1])


def _strided(wanted: Array, values: Mapping[str, Array]) -> str | None:
    """As of a convolution: (size + padding - window + a number) // stride."""
    paddings = {"": 0, **{f"+{2}*{x}": 2 * y for x, y in values.items()}, **{f"+{x}": y for x, y in values.items()}}
    windows = {"": 0, **{f"-{x}": y for x, y in values.items()}}
    windows |= {f"-{x}*({y}-1)": values[x] * (values[y] - 1) for x, y in permutations(values, 2)}
    strides: dict[str, Any] = {**{x: y for x, y in values.items() if y.min() > 0}, **{str(x): x for x in range(1, 5)}}
    for window, padding, size, stride in product(windows, paddings, values, strides):
        rest = values[size] + paddings[padding] - windows[window] - wanted * strides[stride]
        # Any number in this range gives each length, as does the last with a further stride.
        for more, tail in ((0, ""), (strides[stride], "+1")):
            least, most = int((-rest - more).max()), int((strides[stride] - 1 - rest - more).min())
            if least <= most:
                number = min(range(least, most + 1), key=abs)
                return f"({size}{padding}{window}{f'{number:+}' if number else ''})//{stride}{tail}"
    return None


def _terms(names: list[str]) -> Iterator[str]:
    yield from names
    yield from (f"{first}*{second}" for first, second in combinations_with_replacement(names, 2))
    yield from (f"{name}({first},{second})" for name in ("min", "max") for first, second in combinations(names, 2))
    for name in names:
        yield from (f"{name}//{divisor}" for divisor in _DIVISORS)
        yield from (f"({name}+{int(divisor) - 1})//{divisor}" for divisor in _DIVISORS)
        yield from (f"{name}*({name}{sign}1)//2" for sign in "-+")
    for name, divisor in permutations(names, 2):
        yield from (f"{name}//max({divisor},1)", f"({name}-1)//max({divisor},1)")
    yield from ("*".join(three) for three in combinations_with_replacement(names, 3))


def _written(terms: Iterator[tuple[str, int]]) -> str:
    def part(term: str, factor: int) -> str:
        scaled = f"{abs(factor)}*({term})" if "//" in term else f"{abs(factor)}*{term}"
        return ("+" if factor > 0 else "-") + (str(abs(factor)) if not term else term if abs(factor) == 1 else scaled)

    text = "".join(part(*each) for each in sorted(terms, key=lambda each: each[1] < 0) if each[1])
    return text.removeprefix("+") if text[0] == "+" else f"0{text}"
