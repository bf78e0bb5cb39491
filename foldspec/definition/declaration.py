"""What an author writes: the decorator, and the steps that add to an exercise. docs/exercises.md is the guide."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from foldspec.definition.case import MOST_IN_A_TENSOR, Arrays, Case, Expected
from foldspec.definition.generator import Axis
from foldspec.definition.hooks import Hook
from foldspec.definition.mistake import Edits, Mistake
from foldspec.definition.parameters import Inputs, parameters_of, signature_of, with_tied_axes, with_updates
from foldspec.definition.precision import dtypes_named
from foldspec.definition.signature import ELLIPSIS, ELLIPSIS_SHAPE, TRAINING, Field
from foldspec.definition.sources import file_of, source_of_map
from foldspec.definition.spec import About, Clause, Relation
from foldspec.support.errors import FoldspecError

Function = TypeVar("Function", bound=Callable[..., Any])
_ELLIPSIS_SHAPES = [(2, -1), (), (-1, 3), (1, -1), (2, -1, 2), (-1, 2, 1)]


class Step(Protocol):
    def __call__(self, function: Function, /) -> Function: ...


class DeclaredClause(NamedTuple):
    """The clause has no `points` of its own unless it `is_weighted`."""

    clause: Clause
    output: str | None
    where: Hook | None
    is_weighted: bool


def exercise(
    inputs: Inputs,
    options: Mapping[str, Sequence[Any]] | None = None,
    *,
    outputs: Mapping[str, Field] | Sequence[str] = (),
    axes: Mapping[str, Axis | str] | None = None,
    sizes: Sequence[Mapping[str, int]] = (),
    meanings: Mapping[str, str] | None = None,
    skip_nan: bool = False,
    mutation_is_stated: bool = False,
    updates: Sequence[str] = (),
    canonical: Callable[[Any], Any] | None = None,
    forbid: Sequence[Any] = (),
    tolerance: Mapping[str, float] | None = None,
    dtypes: Sequence[Any] = (),
    title: str = "",
    difficulty: str = "",
    sources: Sequence[str] = (),
) -> Callable[[Callable[..., Any]], "Declaration"]:
    """Makes a whole exercise of a plain torch function or module, whose docstring is the statement.

    `options` lists values to try. `outputs` names the tensors of a tuple, or declares them like the inputs. An entry
    of `axes` sets the sizes of an axis, or makes it arithmetic on options. `sizes` lists real sizes to reach.
    `meanings` says what an option is, or what an axis or a product such as "B L" counts. With `skip_nan`, an input on
    which the function gives NaN is not valid.

    `updates` names the inputs that it changes in place. Results are compared after the map `canonical`. A solution may
    not call what `forbid` names. `tolerance` gives an rtol and an atol below which no tolerance falls. `dtypes` are the
    precisions that a solution must support. The rest is for the page.
    """
    if callable(inputs):
        raise FoldspecError('the decorator needs the inputs: @foldspec.exercise(inputs={"x": Float("B N")})')
    given = inputs, options or {}, outputs, axes or {}, sizes, meanings or {}

    def declare(target: Callable[..., Any]) -> Declaration:
        declaration = Declaration(target, *given, skip_nan, mutation_is_stated)
        declaration.signature = replace(
            with_updates(declaration.signature, _listed(updates)),
            canonical=source_of_map(canonical) if canonical else "",
            forbidden=tuple(getattr(each, "__name__", str(each)) for each in _listed(forbid)),
            floor=_floor(tolerance) if tolerance else None,
        )
        declaration.dtypes = dtypes_named(dtypes)
        declaration.about = About(str(title), str(difficulty), tuple(map(str, _listed(sources))))
        return declaration

    return declare


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or callable(given) else list(given)


def _floor(tolerance: Mapping[str, float]) -> tuple[float, float]:
    is_known = isinstance(tolerance, Mapping) and tolerance.keys() <= {"rtol", "atol"}
    if not is_known or not all(isinstance(each, int | float) and 0 <= each < 1 for each in tolerance.values()):
        raise FoldspecError('tolerance must be such as {"rtol": 1e-6, "atol": 1e-9}, with numbers from 0 to below 1')
    return float(tolerance.get("rtol", 0)), float(tolerance.get("atol", 0))


def _fits_the_ellipsis(ellipsis: int, ellipsis_shape: tuple[int, ...]) -> bool:
    if not all(type(x) is int and (x > 0 or x == -1) for x in ellipsis_shape) or len(ellipsis_shape) > 3:
        return False
    return ellipsis_shape.count(-1) == 1 and ellipsis % prod(ellipsis_shape) == 0 if ellipsis_shape else ellipsis == 1


class Declaration:
    """It can be called as the function itself. Its steps only record, so that a file of them loads at once."""

    def __init__(
        self,
        function: Callable[..., Any],
        inputs: Inputs,
        options: Mapping[str, Sequence[Any]],
        outputs: Mapping[str, Field] | Sequence[str],
        axes: Mapping[str, Axis | str],
        sizes: Sequence[Mapping[str, int]],
        meanings: Mapping[str, str],
        skip_nan: bool,
        mutation_is_stated: bool,
    ) -> None:
        is_module = isinstance(function, type) and hasattr(function, "state_dict")
        if not (inspect.isfunction(function) or is_module):
            raise FoldspecError("@foldspec.exercise belongs directly on a function, or on a subclass of nn.Module")
        self.file, self.about = Path(file_of(function)), About()
        # What is declared of a module and is no argument of forward is one of its parameters or buffers.
        arguments = parameters_of(function.forward, is_method=True) if is_module else None  # type: ignore[attr-defined]
        given = inputs.items() if isinstance(inputs, Mapping) and arguments is not None else ()
        self.state = {name: x for name, x in given if name not in (arguments or ()) and isinstance(x, Field)}
        inputs = {name: x for name, x in given if name not in self.state} or inputs
        self.function, self.__name__, self.__doc__ = function, function.__name__, function.__doc__
        self.__signature__, self.skip_nan, self.mutation_is_stated = (
            inspect.signature(function),
            skip_nan,
            mutation_is_stated,
        )
        self.option_values, self.output_names = (
            {**options, ELLIPSIS_SHAPE: _ELLIPSIS_SHAPES} | ({TRAINING: [False]} if is_module else {}),
            list(outputs),
        )
        self.axes = {name: each for name, each in axes.items() if isinstance(each, Axis)}
        formulas = {name: str(each) for name, each in axes.items() if name not in self.axes}
        signature = signature_of(function, inputs, options, meanings, formulas)
        fields = tuple(
            replace(each, name=name, detached=each.kind == "float" and not each.differentiable)
            for name, each in (outputs.items() if isinstance(outputs, Mapping) else ())
        )
        nouns = tuple((tuple(key.split()), noun) for key, noun in meanings.items() if key not in signature.defaults)
        named = {*axes, *(axis for product, _ in nouns for axis in product)}
        self.signature = with_tied_axes(replace(signature, outputs=fields, nouns=nouns))
        if strays := sorted((named | set(self.signature.axes)) - {*signature.axes, *dict(self.signature.tied)}):
            raise FoldspecError(f"{strays[0]} is neither an axis of an input nor an option")
        self.sizes = [self._checked(each) for each in ([sizes] if isinstance(sizes, Mapping) else sizes)]

        self.examples: dict[str, Case | dict[str, Any]] = {}
        self.conditions: list[tuple[str, Hook]] = []
        if ELLIPSIS in signature.axes:
            self.conditions.append(
                ("`...` stands for 0 to 3 axes, the same in every tensor.", Hook(_fits_the_ellipsis))
            )
        self.strategies: list[tuple[tuple[str, ...], Hook]] = []
        self.clauses: dict[str, DeclaredClause] = {}
        self.invariants: list[tuple[str, Hook]] = []
        self.relations: list[Relation] = []
        self.mistakes: dict[str, tuple[Mistake, list[Callable[..., Any]]]] = {}
        self.solutions: dict[str, Callable[..., Any] | Path] = {"reference": function}
        self.detours: dict[str, str] = {}
        self.is_calibrated, self.dtypes = False, tuple[str, ...]()
        self.equivalents: dict[str, str] | None = {}
        self.hooks: dict[str, Hook] = {}
        self.generator_parts: dict[str, Any] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def _checked(self, sizes: Mapping[str, int]) -> dict[str, int]:
        if not isinstance(sizes, Mapping) or not sizes:
            raise FoldspecError('sizes must be a list of dicts, such as [{"B": 2, "L": 1024}]')
        for name, size in sizes.items():
            free, axis = self.signature.free_axes, self.axes.get(name, Axis())
            if name not in free:
                raise FoldspecError(f"sizes: {name} is no axis that can be set. Choose from: {', '.join(free)}.")
            if type(size) is not int or not axis.least <= size <= (axis.most or MOST_IN_A_TENSOR):
                limits = f"from {axis.least} to {axis.most or MOST_IN_A_TENSOR:,}"
                raise FoldspecError(f"sizes: {name} must be a whole number {limits}, and not {size!r:.40}")
        return dict(sizes)

    def example(self, name: str, case: Case | None = None, /, **arguments: Any) -> None:
        """A public case: the arguments as lists or tensors, and any other field of a case file.

        With `expected`, what the function returns, it is judged as stated, exact ties included.
        """
        self.examples[_new_id(name, self.examples)] = arguments if case is None else case

    def condition(self, rule: str) -> Step:
        """The function says whether inputs are valid. It may raise InvalidCase, to say more."""
        return self._step(lambda hook: self.conditions.append((rule, hook)), rule)

    def strategy(self, *inputs: str) -> Step:
        """The function returns a hypothesis strategy for that input or, for several, for a tuple of them."""
        if not inputs or any(name not in self.signature.input for name in inputs):
            raise FoldspecError(f"a strategy needs the names of some inputs: {', '.join(self.signature.input)}")
        return self._step(lambda hook: self.strategies.append((inputs, hook)))

    def clause(
        self,
        id: str,
        rule: str,
        *,
        output: str | None = None,
        where: Callable[..., Any] | None = None,
        points: float | None = None,
        after: Sequence[str] = (),
        within: str | None = None,
        reading: str | None = None,
        example: str | None = None,
    ) -> None:
        """One requirement. It governs the elements of `output` at which `where` gives True."""
        if points is not None and not 0 <= points < 1e6:
            raise FoldspecError(f"the points of {id} must be 0 or more")
        causes = (after,) if isinstance(after, str) else tuple(after)
        clause = Clause(id, rule, causes, within, reading, example=example, points=points or 0)
        self.clauses[_new_id(id, self.clauses)] = DeclaredClause(
            clause, output, Hook(where) if where else None, points is not None
        )

    def invariant(self, statement: str) -> Step:
        """The function takes `result`, and says whether the statement holds of it, or None if it does not apply."""
        return self._step(lambda hook: self.invariants.append((statement, hook)), statement)

    def relation(self, statement: str, predict: Callable[[Case, Arrays, Arrays], tuple[Case, Expected] | None]) -> None:
        self.relations.append(Relation(statement, predict))

    def mistake(self, id: str, hints: str | Sequence[str], *edits: Edits, clause: str = "", **traits: Any) -> Step:
        """A known mistake. Each of `edits` is one form of it, and so is a function that this decorates."""
        if not all(isinstance(each, Mapping) for each in edits) or not hints:
            raise FoldspecError(f'the mistake {id} needs its hints, and then edits such as {{"old text": "new text"}}')
        functions: list[Callable[..., Any]] = []
        mistake = Mistake(id, clause, [hints] if isinstance(hints, str) else list(hints), edits, **traits)
        self.mistakes[_new_id(id, self.mistakes)] = mistake, functions
        return self._step(lambda hook: functions.append(hook.function))

    def solution(self, solution: Any) -> Any:
        """Another right solution: a function, or the path of a file. A file named reference.py is the reference."""
        if isinstance(solution, str | Path):
            path = self.file.parent / solution
            self.solutions[path.stem] = path
        else:
            name = Hook(solution).function.__name__
            self.solutions[f"{name}-{len(self.solutions)}" if name in self.solutions else name] = solution
        return solution

    def detour(self, edits: Edits) -> None:
        """Edits of the reference that change no value, but add a rounding which a right solution may have."""
        self.detours |= edits

    def calibrated(self) -> None:
        """Many right solutions have been tried, so the tolerances need not allow for unknown formulas."""
        self.is_calibrated = True

    def equivalent(self, mutant: str, reason: str) -> None:
        """No valid input can tell this mutant, which `audit` lists, from the reference."""
        self.equivalents = {**(self.equivalents or {}), mutant: reason}

    def without_mutants(self) -> None:
        self.equivalents = None

    def exact(self, function: Callable[..., Any] | None = None, *, affords: Callable[..., bool] | None = None) -> Any:
        """An oracle that shares no logic with the reference. It judges each case that it `affords`."""
        if affords:
            self.hook("affords", affords)
        return self.hook("exact", function) if function else self.exact

    def hook(self, name: str, function: Function) -> Function:
        """One of the rarer hooks: regions, traits, needs_graph or trace."""
        if name not in ("exact", "affords", "regions", "traits", "needs_graph", "trace"):
            raise FoldspecError(f"there is no hook named {name}")
        self.hooks[name] = Hook(function)
        return function

    def cases(self, **parts: Any) -> None:
        """Fields of `Generator`. `factors` are added to the derived ones, and the rest take their place.

        A `build` makes every input but those that are named as `derived`.
        """
        self.generator_parts |= parts

    def _step(self, add: Callable[[Hook], None], text: object = "") -> Step:
        if not isinstance(text, str):
            raise FoldspecError('this decorator needs its rule in words, as in @exercise.condition("N is even.")')

        def decorate(function: Function) -> Function:
            add(Hook(function))
            return function

        return decorate


def _new_id(name: str, taken: Mapping[str, Any]) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,59}", name):
        raise FoldspecError(f"{name!r:.80} is no id: use up to 60 letters, digits and hyphens, such as mask-ignored")
    if name in taken:
        raise FoldspecError(f"{name} is declared twice")
    return name
