"""Extra cases, chosen by what the candidate's own code has shown: its numbers, and the branches that it takes."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial

from foldspec.definition.calls import named
from foldspec.definition.case import Case
from foldspec.definition.cost import cost
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Product, Sizes, size_of
from foldspec.fuzzing.branches import Branches
from foldspec.fuzzing.constants import LARGEST_ID, LEAST_WHOLE, Constants, Target
from foldspec.fuzzing.sweeps import Sweeps
from foldspec.generation.baseline import Baseline, Shape
from foldspec.generation.call_factors import GRADIENTS
from foldspec.generation.space import DTYPE, Space
from foldspec.judging.examination import Attempt, Examination
from foldspec.runner.trace import Trace

# A unit of work is one small case, or this much of a large one's cost. It pays for so many calls without an answer.
_COST_PER_UNIT, _CALLS_PER_UNIT = 100_000, 6
_LARGEST_COUNT = 2**31 - 1
# From here up, a number is likely to be a budget of elements, or of bytes.
_LEAST_BUDGET, _ITEM_BYTES = 2**14, 8


class Feedback:
    """Each method gives cases until they amount to `work`, so that a seed replays them. None costs more than `most`."""

    def __init__(self, space: Space, rng: Rng, examination: Examination, most: int) -> None:
        self._space, self._rng, self._examination, self._most = space, rng, examination, most
        self._trace, self._constants = examination.session.trace or Trace(), Constants(space, rng, most)
        self._branches, self._sweeps = Branches(space, rng), Sweeps(space, rng)
        self._largest = dict.fromkeys(space.signature.products, 0)
        self._numbering, self._anywhere = itertools.count(1), Baseline(space, rng, Shape(factors=[space.shape]))

    def learn(self, attempt: Attempt) -> None:
        self._note_sizes(attempt.trial.case.sizes)
        self._branches.learn(attempt.trial.case, attempt.outcome.branches)
        self._sweeps.learn(attempt.trial.case, attempt.outcome.branches)

    @property
    def suspects_sizes(self) -> bool:
        """Whether the code shows any sign of treating long inputs in another way."""
        defaults = {abs(x) for x in self._space.signature.defaults.values() if type(x) is int}
        numbers, trace = set(self._whole_numbers()) - defaults, self._trace
        return bool(numbers or self._sweeps.has_size_guards or trace.never_ran() or trace.counts_in_floats)

    @property
    def unreached(self) -> int | None:
        """The least number that no tensor has passed."""
        shapes = self._space.signature.shapes
        largest = max((self._largest.get(each, 0) for each in shapes), default=0)
        return next((x for x in self._whole_numbers() if max(largest, self._most) <= x <= 2**26), None)

    def around_numbers(self, work: int) -> Iterator[Case]:
        """The numbers take turns, so that each has its likeliest cases however many there are."""
        constants = Constants(self._space, self._rng, min(work // 12 * _COST_PER_UNIT, self._most))
        turns = itertools.zip_longest(*map(constants.around, sorted(self._trace.numbers)))
        return self._made(filter(None, itertools.chain.from_iterable(turns)), work)

    def past_numbers(self, work: int) -> Iterator[Case]:
        """Each product that has not passed a number yet is taken past it.

        First come a tensor's leading axes, which code flattens into rows, and among those the most axes.
        """
        space, numbers, products = self._space, self._whole_numbers(), self._space.signature.products[::-1]
        ordered = sorted(products, key=lambda each: all(x[: len(each)] != each for x in space.signature.shapes))
        yield from self._made((partial(self._past, each, number) for each in ordered for number in numbers[::-1]), work)
        # Few large cases are without gradients or in float32, and code has paths of its own for both.
        outputs = [field.axes for field in space.signature.outputs if field.axes in self._largest]
        widest = dict.fromkeys([*(x for x in outputs if len(x) == max(map(len, outputs))), *products[:1]])
        budgets = [(each, _just_past(number)) for number in numbers if number >= _LEAST_BUDGET for each in widest]
        baselines = {each.name: each.baseline for each in space.options}
        evaluation = ({GRADIENTS: "none", **options} for options in (baselines, space.unusual))
        for levels in ({**space.cheapest, GRADIENTS: "of all"}, *evaluation):
            yield from self._made((partial(self._constants.at_size, *each, levels) for each in budgets), work // 2)

    def behind_branches(self, work: int, *, guarded: bool) -> Iterator[Case]:
        def probe(case: Case) -> frozenset[str]:
            outcome = self._examination.probe(case)
            return outcome.branches if outcome else frozenset()

        sweeps = self._sweeps.targets(probe, self._whole_numbers(), guarded=guarded)
        return (case for targets in sweeps for case in self._made(targets, work // len(sweeps)))

    def into_branches(self, work: int) -> Iterator[Case]:
        found = self._branches.explore(self._examination, self._whole_numbers(LARGEST_ID), _CALLS_PER_UNIT * work)
        return self._made((partial(Case.packed, case) for case in found), work)

    def anywhere(self, work: int) -> Iterator[Case]:
        """Further small cases, for branches that no number explains."""
        return self._made(itertools.repeat(lambda: self._anywhere.with_levels(self._anywhere.array.row()), work), work)

    def at_about(self, elements: int) -> Iterator[Case]:
        products, least = self._space.signature.products, min(elements, self._most // 2)
        return self._made(
            (partial(self._constants.at_size, products[x], least + 1) for x in self._rng.permutation(len(products))), 1
        )

    def _whole_numbers(self, most: int = _LARGEST_COUNT - 1) -> list[int]:
        return sorted({int(x) for x in self._trace.numbers if LEAST_WHOLE <= x <= most and x % 1 == 0})

    def _past(self, product: Product, number: int) -> Case | None:
        for least in (x for x in (number, number // _ITEM_BYTES) if self._largest[product] <= x):
            # In float32, a sum this long could lose a few terms unseen.
            levels = {DTYPE: self._space.baseline[DTYPE], GRADIENTS: "of all"}
            if case := self._constants.at_size(product, _just_past(least), levels, odd=True):
                self._note_sizes(case.sizes)
                return case
        return None

    def _note_sizes(self, sizes: Sizes) -> None:
        for product, largest in self._largest.items():
            self._largest[product] = max(largest, size_of(product, sizes))

    def _made(self, targets: Iterable[Target], work: int) -> Iterator[Case]:
        for case in (x for target in targets if (x := target()) and cost(x) <= self._most and self._space.admits(x)):
            yield named(f"aimed-{next(self._numbering)}", case.packed())
            if (work := work - 1 - cost(case) // _COST_PER_UNIT) <= 0:
                return


def _just_past(number: int) -> int:
    return number + number // 32 + 1
