"""A case's expected values and tolerances, for users who want to look at them."""

from foldspec.authoring import registry
from foldspec.definition.case import Case
from foldspec.judging.expecting import trial_here
from foldspec.judging.trial import Trial


def trial_of(case: Case, exercise: registry.Named | None = None) -> Trial | None:
    """None if the case is too ill-conditioned to say anything."""
    return trial_here(registry.exercise_of(case, exercise), case)
