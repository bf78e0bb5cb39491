"""An exercise's public examples: the author's, each of which must test something, or else two that are drawn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldspec.definition.case import GRADIENT, Case
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Generator
from foldspec.generation.stages import StandardCases
from foldspec.judging.expecting import trial_here
from foldspec.judging.reference_service import function_in
from foldspec.judging.trial import Trial
from foldspec.numerics.reference import own_results
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import value_text

# An author states a float to a few digits.
_AS_WRITTEN = 1e-3


def require_judged(exercise: Exercise, name: str) -> None:
    case, stated = exercise.spec.examples[name], exercise.spec.stated.get(name, {})
    if not (trial := trial_here(exercise, case)):
        raise FoldspecError(f"rounding or overflow would decide the example {name} in {case.dtype}. Change its values.")
    own = own_results(function_in(exercise.oracle.reference, exercise.name, exercise.file), case)
    for output, values in stated.items():
        slack = _AS_WRITTEN if case.signature.output[output].kind == "float" else 0
        if (
            not np.allclose(own[output], values, rtol=slack, atol=slack)
            or not trial.expected.accepts(output, own[output]).all()
        ):
            raise FoldspecError(
                f"the example {name} expects {output} to be {value_text(values)}, and the reference gives "
                f"{value_text(own[output])}"
            )
    for result in (each for each, tolerances in trial.expected.tolerances.items() if np.isinf(tolerances).any()):
        if result.startswith(GRADIENT):
            raise FoldspecError(
                f"in the example {name}, the gradient of {result.removeprefix(GRADIENT)} lies on a kink or a tie, "
                "and so would not be judged. Change its values, or leave its cotangents out."
            )
        whole = exercise.spec.signature.returns == "tensor"
        text = value_text(own[result]) if whole else f'{{"{result}": {value_text(own[result])}}}'
        raise FoldspecError(
            f"in the example {name}, a tie or rounding could change {result}, which so would not be judged. "
            f"If the statement decides it, add expected={text}; otherwise change its values."
        )


def with_drawn_examples(exercise: Exercise) -> Exercise:
    """Two tiny cases in round numbers: the first with the default options, and the second with others."""
    examples = {}
    for number, cases in enumerate(_example_candidates(exercise), start=1):
        trials = filter(None, (trial_here(exercise, case) for case in cases if exercise.admits(case)))
        if trial := next(filter(_is_fit_to_show, trials), None):
            examples[f"example-{number}"] = replace(trial.case, name="", levels={})
    if not examples:
        raise FoldspecError("no small case could be drawn as an example; add one with .example(...)")
    return replace(exercise, spec=replace(exercise.spec, examples=examples))


def _is_fit_to_show(trial: Trial) -> bool:
    lengths = (trial.expected.values[x.name] for x in trial.case.signature.outputs if x.role == "length")
    return trial.is_small and not trial.expected.is_ambiguous and all(lengths)


def _example_candidates(exercise: Exercise) -> Iterator[Iterator[Case]]:
    standard = StandardCases(exercise, 0)
    space, rng, signature = standard.space, standard.rng("examples"), exercise.spec.signature
    generator: Generator = exercise.generator
    sizes = {
        name: 1 if place == 0 < len(generator.axes) - 1 else 3 if axis.is_length or not place else 2
        for place, (name, axis) in enumerate(generator.axes.items())
    }
    second = {each.name: [*each.levels][1] for each in generator.options if len(each.levels) > 1}

    def candidates(levels: dict[str, str]) -> Iterator[Case]:
        for _ in range(20):
            case = replace(space.case(rng, space.baseline | levels, sizes), cotangents={})
            case = replace(
                case,
                options={
                    k: v for k, v in case.options.items() if k not in signature.omissible or v != signature.defaults[k]
                },
            )
            yield from (
                generator.on_constraints(case.with_arrays(**{x: np.round(case[x], 1) for x in case.float_names})),
                case,
            )

    yield from (candidates({}), candidates(second))
