"""Which of a file's samples are for this exercise.

A task is kept or skipped whole, since to skip a task's bad samples alone would raise its pass@k.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from foldspec.authoring import registry
from foldspec.definition.signature import Signature
from foldspec.grading.classes.definitions import definition_in
from foldspec.runner.submission import Submission

# Where harnesses keep the question.
_PROMPTS = ("prompt", "doc", "arguments")
_DEFINITION = re.compile(r"\b(?:def|class)\s+(\w+)(?=\s*[(:\[])")
_CODE = re.compile(r"(?m)^\s*(def \w+ ?\(|return\b)")
# So many parameters in common are no coincidence.
_TELLING_PARAMETERS = 3


class TaskFilter:
    def __init__(self, signature: Signature) -> None:
        self._exercise, self._parameters, self.skipped = signature.name, set(signature.parameters), 0
        self.usual_id = signature.name

    def ours(self, samples: Iterable[tuple[str | None, Submission]]) -> Iterator[Submission]:
        """Each sample comes with its task, if it has one. It waits until that is known to be ours, or to the end."""
        waiting, known, has_named_task = defaultdict[str, list[Submission]](list), set[str](), False
        for task, sample in samples:
            is_named = task is not None and _names(task, self._exercise)
            has_named_task |= is_named
            if task is None:
                yield sample
            elif not is_named and any(_names(task, each) for each in registry.BUILT_IN):
                self.skipped += 1
            elif is_named or task in known or self._defines_it(task, sample):
                known.add(task)
                yield from (*waiting.pop(task, ()), sample)
            else:
                waiting[task].append(sample)
        fitting = {task for task, held in waiting.items() if any(self._fits(task, each) for each in held)}
        for task, held in waiting.items():
            is_other_code = task not in fitting and any(
                _CODE.search(each.content.decode(errors="replace")) for each in held
            )
            if has_named_task or (is_other_code and (known or fitting)):
                self.skipped += len(held)
            else:
                yield from held

    def _defines_it(self, task: str, sample: Submission) -> bool:
        """And not as a helper of the function that the task asks for."""
        if entry_point := sample.extra.get("entry_point"):
            return bool(entry_point == self._exercise)
        asked = _DEFINITION.findall(str([sample.extra.get(key) for key in _PROMPTS]).replace("\\n", "\n"))
        defined = asked or _DEFINITION.findall(sample.content.decode(errors="replace"))
        return self._exercise in defined and not any(_names(task, each) for each in defined)

    def _fits(self, task: str, sample: Submission) -> bool:
        """Whether it looks like the function's body, or like the function under another name."""
        text = sample.content.decode(errors="replace")
        if any(_names(task, each) for each in _DEFINITION.findall(text)):
            return False
        used = len(self._parameters.intersection(re.findall(r"\w+", text)))
        is_whole = re.search(r"(?m)^def ", text.partition("return")[0])
        return 2 * used > len(self._parameters) and (used >= _TELLING_PARAMETERS or not is_whole)


class TaskRouter:
    """For a folder of suites: it gives each sample the exercise that its task names, and skips other tasks."""

    usual_id = ""

    def __init__(self, exercises: Iterable[str]) -> None:
        self._exercises, self.skipped = sorted(exercises, key=len, reverse=True), 0

    def ours(self, samples: Iterable[tuple[str | None, Submission]]) -> Iterator[Submission]:
        for task, sample in samples:
            named = (x for x in self._exercises if x == sample.extra.get("entry_point") or _names(task or "", x))
            if task is None:
                yield self.by_its_code(sample)
            elif exercise := next(named, None):
                yield replace(
                    sample,
                    exercise=exercise,
                    extra={**sample.extra, "task_id": sample.extra.get("task_id") or exercise},
                )
            else:
                self.skipped += 1

    def by_its_code(self, submission: Submission) -> Submission:
        """The exercise that it defines. Where one is a helper of another, the name of its file decides."""
        is_notebook = submission.form == "notebook"
        found = [
            x
            for x in self._exercises
            if definition_in(submission.content, x, is_notebook=is_notebook, closely=True).defined
        ]
        found = [each for each in found if _names(submission.name, each)][:1] or found
        if len(found) == 1 or submission.unreadable:
            return replace(submission, exercise=next(iter(found), ""))
        cause = (
            f"It defines {' and '.join(found)}; name its file after one."
            if found
            else "It defines no exercise of the catalogue."
        )
        return replace(submission, unreadable=cause)


def _names(task: str, function: str) -> bool:
    """`softmax-3` and `run/softmax_3` name softmax, and `log_softmax` does not."""
    return bool(re.search(rf"(?<![a-zA-Z])(?<![a-zA-Z]_){re.escape(function)}(?!_?[a-zA-Z])", task))
