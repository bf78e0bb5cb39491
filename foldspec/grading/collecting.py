"""Submissions from files, folders and samples, read one at a time."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from foldspec.definition.spec import Spec
from foldspec.grading.folders import Found, found_in, read_found
from foldspec.grading.samples import Samples, is_samples
from foldspec.grading.tasks import TaskFilter, TaskRouter
from foldspec.runner.submission import Submission, is_notebook, read_submission
from foldspec.support.errors import FoldspecError

_NO_CODE = (".csv", ".tsv", ".parquet", ".arrow", ".xlsx", ".gz", ".tar", ".pt", ".pkl", ".safetensors")


class Collection:
    """For one exercise, or for those of a catalogue, by their names."""

    def __init__(self, paths: Iterable[Path], spec: Spec | list[str]) -> None:
        self._sources = [_source(path, spec) for path in paths]
        self._router = TaskRouter(spec) if isinstance(spec, list) else None

    @property
    def skipped(self) -> int:
        """The samples that are for another exercise."""
        return sum(each.skipped for each in self._sources if isinstance(each, Samples))

    def omissions(self) -> list[str]:
        """What was left out of the results, once all has been read."""
        failed = sum(each.failed for each in self._sources if isinstance(each, Samples))
        counts = {
            "samples skipped because they are for another exercise": self.skipped,
            "requests of the batch left out because they failed": failed,
        }
        return [f"{what}: {count}" for what, count in counts.items() if count]

    def known_total(self) -> int | None:
        if any(isinstance(each, Samples) for each in self._sources):
            return None
        return sum(len(each) if isinstance(each, list) else 1 for each in self._sources)

    def __iter__(self) -> Iterator[Submission]:
        for source in self._sources:
            if isinstance(source, Samples):
                yield from source
            else:
                read = [read_submission(source)] if isinstance(source, Path) else map(read_found, source)
                yield from map(self._router.by_its_code, read) if self._router else read


def _source(path: Path, spec: Spec | list[str]) -> Path | list[Found] | Samples:
    # Unlike Path.is_dir, this does not raise where there is no permission to look.
    if os.path.isdir(path):  # noqa: PTH112
        return found_in(path)
    if is_samples(path) and not is_notebook(path):
        return Samples(path, TaskRouter(spec) if isinstance(spec, list) else TaskFilter(spec.signature))
    if path.suffix.lower() == ".zip":
        raise FoldspecError(f"{path} is a zip. If it is the download of a class, add --students.")
    if path.suffix.lower() in _NO_CODE:
        raise FoldspecError(f"{path} is neither code nor samples, which are .jsonl, .jsonl.gz or .json")
    return path
