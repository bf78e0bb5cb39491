"""A report as text: the cause first, one small case, and the next step."""

import shlex

from foldspec.formatting import aligned, printable, wrapped
from foldspec.report import Failure, Report

_SHOWN_IN_FULL = 2
_PRINTED_LINES = 20


def headline(report: Report) -> str:
    return printable(f"{report.verdict.upper()}  {report.candidate}  {report.exercise or ''}".rstrip())


def counts_text(report: Report) -> str:
    return "; ".join(
        f"{kind}: {count.ran:,} ran, {count.passed:,} passed"
        + (f", {count.total - count.ran:,} not run" if count.total > count.ran else "")
        for kind, count in report.cases.items()
    )


def report_text(report: Report) -> str:
    blocks = [failure_lines(failure) for failure in report.failures[:_SHOWN_IN_FULL]]
    if others := report.failures[_SHOWN_IN_FULL:]:
        lines = [line for each in others for line in wrapped(f"  {each.clause}   ", each.message.partition("\n")[0])]
        blocks.append(["Also broken:", *lines])
    if report.passed and report.coverage:
        blocks.append(_coverage_lines(report))
    blocks.append(advice_lines(report))
    body = "\n\n".join("\n".join(printable(f"  {line}").rstrip() for line in block) for block in blocks if block)
    return f"{headline(report)}\n\n{body}".rstrip()


def failure_lines(failure: Failure) -> list[str]:
    if failure.private:
        return [*wrapped(f"{failure.clause}   ", failure.rule), "Seen on a private case."]
    lines = [*wrapped(f"{failure.clause}   ", failure.rule), "", *failure.message.splitlines()]
    printed = [f"  {line[:200]}" for line in failure.printed.splitlines()]
    printed = (
        ["It printed:", *printed[:_PRINTED_LINES], *["  ..."] * (len(printed) > _PRINTED_LINES)] if printed else []
    )
    for part in (failure.traceback.splitlines(), failure.evidence, printed):
        lines += ["", *part] if part else []
    if failure.script and failure.case_file:
        lines += ["", f"Reproduce:    python {shlex.quote(failure.script)}"]
        lines += [f"Trace:        foldspec explain --case {shlex.quote(failure.case_file)}"]
    return lines


def advice_lines(report: Report) -> list[str]:
    labelled = [
        ("Behaves like", f"{each.mistake}. {each.hint}") for each in (report.diagnosis.each if report.diagnosis else [])
    ]
    labelled += [("Observed", observation) for observation in report.observations]
    labelled += [("Cases", counts_text(report))] if report.cases else []
    sizes = (f"{name.replace(' ', '')}={size:,}" for name, size in report.largest.items())
    labelled += [("Largest", f"{'  '.join(sizes)}, not all at once")] if report.largest else []
    labelled += [("Never ran", "; ".join(report.never_ran))] if report.never_ran else []
    labelled += [("Waived", ", ".join(report.waived))] if report.waived else []
    labelled += [("Note", note) for note in report.notes]
    labelled += [("Replay", f"--seed {report.seed}")] if report.seed is not None else []
    return [line for label, text in labelled for line in wrapped(f"{label}:".ljust(14), text)]


def _coverage_lines(report: Report) -> list[str]:
    cells = [(clause, f"{count:>5,}") for clause, count in report.coverage.items()]
    height = -(-len(cells) // 3)
    rows = [[text for cell in cells[row::height] for text in (*cell, "")] for row in range(height)]
    return ["Cases that put each clause to the test:", *aligned(rows, "  ")]
