"""The simplest formula of axes and options that gives an output's length in every call seen."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement, permutations

import numpy as np

from foldspec.definition.axes import length

_DIVISORS = ("2", "3", "4", "8", "16", "32", "64")


def formula_for(lengths: Sequence[int], settings: Sequence[Mapping[str, int]]) -> str | None:
    """`settings` gives, for each call, its axes and its options that are integers."""
    names, wanted = list(settings[0]), np.array(lengths)
    if len(set(lengths)) == 1:
        return str(lengths[0])
    terms = {term: np.array([length(term, each) for each in settings]) for term in _terms(names)}
    simple = [term for term in terms if "//" not in term and "(" not in term]
    sums = [*((term,) for term in terms), *combinations(simple, 2), *combinations(names, 3)]
    for chosen in sums:
        columns = np.stack([*(terms[term] for term in chosen), np.ones_like(wanted)], axis=1)
        factors = np.linalg.lstsq(columns, wanted)[0].round().astype(int)
        if np.array_equal(columns @ factors, wanted):
            return _written(zip([*chosen, ""], factors.tolist(), strict=True))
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
