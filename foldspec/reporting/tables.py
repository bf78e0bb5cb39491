"""What a whole run of `grade` comes to: a summary, pass@k, CSV and JUnit XML."""

import csv
import io
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import comb
from typing import Any, get_args
from xml.etree import ElementTree

from foldspec import __version__
from foldspec.judging.examination import Count
from foldspec.reporting.record import Verdict
from foldspec.reporting.report import Report
from foldspec.reporting.text import counts_text, headline
from foldspec.runner.submission import Submission
from foldspec.support.formatting import aligned, counted, printable, sentences, wrapped

_KS = (1, 5, 10, 100)


def record_of(submission: Submission, report: Report) -> dict[str, Any]:
    """The report, and a sample's own fields. One that has the name of a field of ours gets a prefix."""
    ours = report.as_dict()
    return ours | {f"sample_{key}" if key in ours else key: value for key, value in submission.extra.items()}


def text_of(report: Report, *, briefly: bool) -> str:
    """`briefly` suits a failure that is written out in full elsewhere."""
    if not report.passed and not briefly:
        return f"{report}\n"
    cause = counts_text(report) if report.passed else ", ".join(failure.clause for failure in report.failures)
    said = [*(x.message.partition("\n")[0] for x in report.failures if report.verdict != "fail"), *report.notes]
    return "\n".join(
        [f"{headline(report)}  ({cause})", *(line for each in said for line in wrapped("      ", printable(each)))]
    )


@dataclass(frozen=True, slots=True)
class Row:
    """The little that is kept of each report."""

    candidate: str
    task_id: str
    verdict: str
    clauses: tuple[str, ...]
    mistakes: tuple[str, ...]
    counts: tuple[int, ...]
    message: str
    notes: str
    score: float | None
    student: str
    student_id: str
    exercise: str

    @staticmethod
    def of(submission: Submission, report: Report) -> "Row":
        task = submission.extra.get("task_id", "")
        counts = [report.cases.get(kind, Count()) for kind in ("public", "private")]
        return Row(
            report.candidate,
            task if isinstance(task, str) else json.dumps(task),
            report.verdict,
            tuple(failure.clause for failure in report.failures),
            tuple(each.mistake for each in report.diagnosis.each) if report.diagnosis else (),
            tuple(number for count in counts for number in (count.ran, count.passed)),
            report.failures[0].message[:300] if report.failures else "",
            sentences(report.notes),
            report.score,
            report.student or "",
            submission.extra.get("student_id", "") if report.student else "",
            report.exercise or "",
        )


def pass_at(k: int, samples: int, passed: int) -> float:
    return 1 - comb(samples - passed, k) / comb(samples, k)


def summary(rows: list[Row], suite: str) -> str:
    """`suite` is its checksum."""
    verdicts = Counter(row.verdict for row in rows)
    tables: list[list[Any]] = [[("verdict", "submissions"), *((name, verdicts[name]) for name in get_args(Verdict))]]
    unnamed = sum(row.verdict == "fail" and not row.mistakes for row in rows)
    for title, named in (("broken clause", [row.clauses for row in rows]), ("mistake", [row.mistakes for row in rows])):
        if commonest := Counter(name for names in named for name in names).most_common():
            rest = [("(no known one)", unnamed)] if unnamed and title == "mistake" else []
            tables.append([(title, "submissions"), *commonest, *rest])
    tables += filter(None, [_pass_at_k(rows)])
    blocks = ["\n".join(aligned(table)) for table in tables]
    passed = f"{verdicts['pass']:,} of {counted(len(rows), 'submission')} passed."
    scores = [row.score for row in rows if row.score is not None]
    mean = f"The mean score is {sum(scores) / max(len(scores), 1):.1%}."
    mean += f" It leaves out {len(rows) - len(scores)} without a mark yet." if len(scores) < len(rows) else ""
    return "\n\n".join([*blocks, f"{passed} {mean}\nfoldspec {__version__}, suite {suite}"])


def _pass_at_k(rows: list[Row]) -> list[Any]:
    tasks = defaultdict(list)
    for row in (row for row in rows if row.task_id):
        tasks[row.task_id].append(row.verdict == "pass")
    if not tasks:
        return []
    ks = [k for k in _KS if k <= max(map(len, tasks.values()))]
    scores = {
        task: [pass_at(k, len(passes), sum(passes)) for k in ks if k <= len(passes)] for task, passes in tasks.items()
    }
    table = [
        (printable(task), len(tasks[task]), sum(tasks[task]), *(f"{x:.4f}" for x in scores[task])) for task in tasks
    ]
    means = (f"{sum(column) / len(column):.4f}" for column in zip(*scores.values(), strict=False))
    overall = [("mean", "", "", *means)] if len(tasks) > 1 else []
    return [("task_id", "samples", "passed", *(f"pass@{k}" for k in ks)), *table, *overall]


def csv_text(rows: list[Row], exercise: str) -> str:
    text = io.StringIO()
    counts = [f"{kind}_{what}" for kind in ("public", "private") for what in ("ran", "passed")]
    writer = csv.writer(text)
    people = ["student", "student_id"] if any(row.student for row in rows) else []
    names = ["candidate", "task_id", "exercise", "verdict", "clauses", "mistakes"]
    writer.writerow([*people, *names, *counts, "message", "notes", "score"])
    for row in rows:
        cells = [
            *(getattr(row, name) for name in people),
            row.candidate,
            row.task_id,
            row.exercise or exercise,
            row.verdict,
        ]
        cells += [" ".join(row.clauses), " ".join(row.mistakes)]
        writer.writerow([*map(_inert, cells), *row.counts, _inert(row.message), _inert(row.notes), row.score])
    return text.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def junit_text(rows: list[Row], exercise: str) -> str:
    tags = {"incomplete": "failure", "fail": "failure", "timeout": "failure", "invalid": "error"}
    tagged = Counter(tags.get(row.verdict) for row in rows)
    totals = {"tests": str(len(rows)), "failures": str(tagged["failure"]), "errors": str(tagged["error"])}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", {"name": exercise, **totals})
    for row in rows:
        case = ElementTree.SubElement(
            suite, "testcase", classname=row.exercise or exercise, name=printable(row.student or row.candidate)
        )
        if row.verdict in tags:
            detail = ElementTree.SubElement(case, tags[row.verdict], type=row.verdict, message=", ".join(row.clauses))
            detail.text = "\n".join([printable(row.message), *(f"Behaves like: {mistake}" for mistake in row.mistakes)])
        if row.notes:
            ElementTree.SubElement(case, "system-out").text = printable(row.notes)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
