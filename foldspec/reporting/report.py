"""The report that users get: the record, which prints as its text."""

from dataclasses import replace
from typing import Any

from foldspec.judging.examination import Count
from foldspec.reporting.record import Diagnosis, Example, Failure, Record
from foldspec.reporting.text import report_text


class Report(Record):
    @staticmethod
    def from_dict(record: dict[str, Any]) -> "Report":
        def diagnosis(given: dict[str, Any]) -> Diagnosis:
            return replace(Diagnosis(**given), also=list(map(diagnosis, given["also"])))

        report = Report(**record)
        report.failures = [Failure(**each) for each in record["failures"]]
        report.examples = [Example(**each) for each in record["examples"]]
        report.cases = {kind: Count(**each) for kind, each in record["cases"].items()}
        report.diagnosis = record["diagnosis"] and diagnosis(record["diagnosis"])
        return report

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """How IPython and Jupyter show it."""
        printer.text(str(self))

    def __str__(self) -> str:
        return report_text(self)
