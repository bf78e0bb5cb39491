"""A reference that raises on a valid input stops the run, with a case that is small enough to read."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldspec.definition.exercise import Exercise
from foldspec.judging.answers import ReferenceRaises


@contextmanager
def with_a_small_case(exercise: Exercise) -> Iterator[None]:
    try:
        yield
    except ReferenceRaises as error:
        from foldspec.authoring.vetting import require_a_result

        require_a_result(exercise, error.case)
        raise
