"""A solution under torch.compile is judged as written on every case, and compiled on a few."""

from collections.abc import Iterable
from dataclasses import replace

from foldspec.judging.examination import Examination
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Kind
from foldspec.support.formatting import counted

# The compiler's own failures, which say nothing of the solution.
_OF_THE_COMPILER = ("BackendCompilerFailed", "InductorError", "FailOnRecompileLimitHit")


def run_compiled(examination: Examination, trials: Iterable[Trial]) -> list[str]:
    """On the first plain call in each dtype. Returns a note on what was done, if the solution compiles anything."""
    if examination.failed or not examination.may_compile:
        return []
    has_gradients = any(field.differentiable for field in examination.spec.signature.outputs)
    plain = (x for x in trials if bool(x.case.cotangents) == has_gradients and x.case.name not in x.spec.examples)
    plain = (each for each in plain if each.is_small and not each.case.call_fields and examination.admits(each))
    done = []
    for trial in {each.case.dtype: each for each in reversed(list(plain))}.values():
        attempt = examination.attempt(replace(trial, case=replace(trial.case, autograd="compiled")))
        outcome = attempt.outcome
        messages = " ".join(problem.message for problem in outcome.problems)
        if outcome.ended_the_process or outcome.had(Kind.OUT_OF_MEMORY) or any(x in messages for x in _OF_THE_COMPILER):
            examination.session.restart()
            return [
                "It uses torch.compile, and was judged as written alone: compiling it failed or took too long here."
            ]
        if outcome.compiled or attempt.violations:
            done.append(examination.record("compiled", attempt))
        if examination.failed:
            return []
    # Only our own words, since the process may have seen private cases.
    how = "without Inductor" if any("without" in (each.outcome.compiled or "") for each in done) else "with its backend"
    judged = f"judged as written on every case, and compiled {how} on {counted(len(done), 'case')}"
    return [f"It uses torch.compile, and was {judged}."] if done else []
