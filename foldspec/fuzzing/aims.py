"""Further cases, chosen by what the candidate's own code has shown: its numbers, and the branches that it takes."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from foldspec.cases.manners import GRADIENTS
from foldspec.cases.space import DTYPE, Space
from foldspec.cases.thresholds import Thresholds
from foldspec.definition.calls import named
from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Product, Sizes, size_of
from foldspec.fuzzing.branches import Branches
from foldspec.fuzzing.gates import Aim, Gates
from foldspec.judging.examination import Attempt, Examination
from foldspec.runner.trace import Trace

# A unit of work is one small case, or this many elements of a large one.
_ELEMENTS_PER_UNIT = 100_000
# The standard cases meet every smaller size and id, and every magnitude between these.
_LEAST_WHOLE, _ORDINARY = 8, (0.05, 4)
_LARGEST_ID, _LARGEST_COUNT = 2**40, 2**31 - 1
# From here up, a number is likely to be a budget of elements, or of bytes.
_LEAST_BUDGET = 2**14
_ITEM_BYTES = 8
# How many times cheaper a call is without the oracle, and a case without gradients.
_CALLS_PER_UNIT, _WITHOUT_BACKWARD = 6, 3
_MOST_GATES = 3
# Past the first weight, a run may need over 2 GB. Past the second, float32 skips whole numbers.
_HEAVIEST, _HEAVIEST_FOR_BUDGETS, _HEAVIEST_FOR_FLOATS = 3 * 2**22, 2**24, 2**25
_MOST_ELEMENTS, _MOST_ELEMENTS_WITH_TIME = 5 * 2**22, 2**26


class Aims:
    """Each method gives cases until they amount to `work`. Only a candidate's behaviour and the seed decide them."""

    def __init__(self, space: Space, rng: Rng, trace: Trace) -> None:
        self._space, self._rng, self._trace = space, rng, trace
        self._thresholds = Thresholds(space, rng, _MOST_ELEMENTS)
        self._branches, self._gates = Branches(space, rng), Gates(space, rng)
        self._largest = dict.fromkeys(space.spec.signature.products, 0)
        shapes = [field.axes for field in space.spec.signature.outputs if field.axes in self._largest]
        self._widest = [each for each in shapes if len(each) == max(map(len, shapes))]
        self._numbering = itertools.count(1)
        self._rows = space.small_array(rng)

    def learn(self, attempt: Attempt) -> None:
        self._note_sizes(attempt.trial.case.sizes)
        self._branches.learn(attempt.trial.case, attempt.outcome.ways)
        self._gates.learn(attempt.trial.case, attempt.outcome.ways)

    @property
    def suspects_sizes(self) -> bool:
        """Whether the code shows any sign of treating long inputs in another way."""
        defaults = {abs(x) for x in self._space.spec.signature.defaults.values() if type(x) is int}
        numbers, trace = set(self._whole_numbers()) - defaults, self._trace
        return bool(numbers or self._gates.are_known or trace.never_ran() or trace.counts_in_floats)

    @property
    def heaviest_long(self) -> int:
        """The weight of the heaviest long case for which the code gives a reason."""
        if self._trace.counts_in_floats:
            return _HEAVIEST_FOR_FLOATS
        has_budget = any(_LEAST_BUDGET <= number < _LARGEST_COUNT for number in self._whole_numbers())
        return _HEAVIEST_FOR_BUDGETS if has_budget else _HEAVIEST

    def behind_gates(self, examination: Examination, work: int) -> list[Case]:
        def probe(case: Case) -> frozenset[str]:
            outcome = examination.probe(case)
            return outcome.ways if outcome else frozenset()

        sweeps = self._gates.sweeps(probe, [x for x in self._whole_numbers() if x < _LARGEST_COUNT], _MOST_GATES)
        return [case for aims in sweeps for case in self._made(aims, work // len(sweeps))]

    def past_unreached(self, work: int) -> list[Case]:
        """Each product that has not passed a number yet is taken past it.

        First come a tensor's leading axes, which code flattens into rows, and among those the most axes.
        """
        numbers = [number for number in self._whole_numbers() if number < _LARGEST_COUNT]
        signature = self._space.spec.signature
        products = signature.products[::-1]
        ordered = sorted(products, key=lambda each: all(shape[: len(each)] != each for shape in signature.shapes))
        past = (partial(self._past, each, number) for each in ordered for number in numbers[::-1])
        # Few large cases are without gradients or in float32, and code has paths of its own for both.
        wholes = dict.fromkeys([*self._widest, *products[:1]])
        unusual = self._space.unusual_options
        settings = ({name: self._space.plain[name] for name in unusual}, unusual)
        manners = [{DTYPE: "float32", GRADIENTS: "of all"}, *({GRADIENTS: "none", **each} for each in settings)]
        budgets = [(each, _just_past(number)) for number in numbers if number >= _LEAST_BUDGET for each in wholes]
        others = ([partial(self._thresholds.at_size, *each, levels) for each in budgets] for levels in manners)
        return self._made(past, work) + [case for aims in others for case in self._made(aims, work // 2)]

    def around_numbers(self, work: int) -> list[Case]:
        """The numbers take turns, so that each has its likeliest cases however many there are."""
        aims = [list(self._around(number)) for number in sorted(self._trace.numbers)]
        ranks = range(max(map(len, aims), default=0))
        return self._made((each[rank] for rank in ranks for each in aims if rank < len(each)), work, most=work // 12)

    def near_rare_ways(self, work: int) -> list[Case]:
        """Code that few cases reach has met few of the other factors."""
        parents = filter(None, (self._branches.rare_parent() for _ in range(2 * work)))
        return self._made((partial(self._thresholds.near, parent) for parent in parents), work)

    def into_branches(self, examination: Examination, work: int) -> list[Case]:
        numbers = [number for number in self._whole_numbers() if number <= _LARGEST_ID]
        found = self._branches.explore(examination, numbers, _CALLS_PER_UNIT * work)
        return self._made((partial(Case.packed, case) for case in found), work)

    def anywhere(self, work: int) -> list[Case]:
        """Further small cases, for branches that no number explains."""

        def aim(number: int) -> Case:
            space, rng = self._space, self._rng
            return space.case(rng, self._rows.row()) if number % 3 else space.any_case(rng, self._rows)

        return self._made((partial(aim, number) for number in range(work)), work)

    def larger(self, elements: int) -> list[Case]:
        """A case of about so many elements, up to the limit, which the numbers may then use too."""
        self._thresholds.most_elements = max(min(2 * elements, _MOST_ELEMENTS_WITH_TIME), _MOST_ELEMENTS)
        products, least = self._space.spec.signature.products, min(elements, _MOST_ELEMENTS_WITH_TIME // 2)
        aims = (
            partial(self._thresholds.at_size, products[each], least + 1)
            for each in self._rng.permutation(len(products))
        )
        return self._made(aims, 1)

    def _work_of(self, case: Case) -> int:
        return 1 + self._space.weight(case.sizes) // _ELEMENTS_PER_UNIT // (1 if case.cotangents else _WITHOUT_BACKWARD)

    def _whole_numbers(self) -> list[int]:
        return sorted({int(number) for number in self._trace.numbers if number >= _LEAST_WHOLE and number % 1 == 0})

    def _past(self, product: Product, number: int) -> Case | None:
        for least in (number, number // _ITEM_BYTES):
            if self._largest[product] > least:
                return None
            # In float32, a sum this long could lose a few terms unseen.
            if case := self._thresholds.at_size(
                product, _just_past(least), {DTYPE: "float64", GRADIENTS: "of all"}, odd=True
            ):
                self._note_sizes(case.sizes)
                return case
        return None

    def _around(self, number: float) -> Iterator[Aim]:
        at, signature, rng = self._thresholds, self._space.spec.signature, self._rng
        whole = int(number) if _LEAST_WHOLE <= number <= _LARGEST_ID and number % 1 == 0 else 0
        axes = [(axis,) for axis in self._space.generator.axes] if whole else []
        products = [each for each in signature.products if whole and len(each) > 1]
        magnitudes = [] if _ORDINARY[0] < number < _ORDINARY[1] else [partial(at.at_magnitude, number)]
        ids = [partial(at.at_ids, whole)] if whole else []
        settings: dict[type, Sequence[float]] = {
            int: [whole, whole + 1, 2 * whole, -whole, whole // 2, whole // 4 + 1] if whole else [],
            float: [float(number)],
        }
        options = [
            partial(at.at_option, name, value)
            for name, default in signature.defaults.items()
            for value in settings.get(type(default), [])
            if default not in (number, -number)
        ]
        likeliest = [*(partial(at.at_size, axis, size) for axis in axes for size in (whole + 1, whole)), *ids * 3]
        likely = [*(partial(at.at_size, axis, size) for axis in axes for size in (2 * whole + 3, 2 * whole))]
        likely += [partial(at.at_size, each, whole, exactly=True) for each in products]
        likely += [*options, *magnitudes * 4, *ids * 3]
        rest = [*(partial(at.at_size, each, whole + 1) for each in products), *magnitudes * 2]
        rest += [partial(at.at_size, axis, whole - 1) for axis in axes]
        return (aims[place] for aims in (likeliest, likely, rest) for place in rng.permutation(len(aims)))

    def _note_sizes(self, sizes: Sizes) -> None:
        for product, largest in self._largest.items():
            self._largest[product] = max(largest, size_of(product, sizes))

    def _made(self, aims: Iterable[Aim], work: int, most: int | None = None) -> list[Case]:
        """No case is dearer than `most`."""
        cases, limit = [], self._thresholds.most_elements
        self._thresholds.most_elements = most * _ELEMENTS_PER_UNIT if most else limit
        for case in (case for aim in aims if (case := aim()) and self._space.admits(case)):
            cases.append(named(f"aimed-{next(self._numbering)}", case))
            if (work := work - self._work_of(case)) <= 0:
                break
        self._thresholds.most_elements = limit
        return sorted(cases, key=self._work_of)


def _just_past(number: int) -> int:
    return number + number // 32 + 1
