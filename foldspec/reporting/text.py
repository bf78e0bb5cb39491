"""A report as text: the cause first, one small case, and the next step."""

import shlex
from collections.abc import Mapping

from foldspec.reporting.record import Failure, Record
from foldspec.support.formatting import aligned, counted, printable, wrapped

_SHOWN_IN_FULL = 2
_PRINTED_LINES = 20


def headline(report: Record) -> str:
    score = None if report.score is None else f"score {percent(report.score)}"
    return printable(
        "  ".join(filter(None, [report.verdict.upper(), report.student, report.candidate, report.exercise, score]))
    )


def percent(share: float) -> str:
    """Never 100% for less than the whole."""
    return f"{min(round(100 * share), 99 if share < 1 else 100)}%"


def counts_text(report: Record) -> str:
    return "; ".join(
        f"{kind}: {count.ran:,} ran, {count.passed:,} passed"
        + (f", {count.total - count.ran:,} not run" if count.total > count.ran else "")
        for kind, count in report.cases.items()
    )


def unused_text(unused: Mapping[str, int]) -> str:
    return "; ".join(f"{counted(count, 'case')} on which {cause}" for cause, count in unused.items())


def report_text(report: Record) -> str:
    blocks = [failure_lines(failure) for failure in report.failures[:_SHOWN_IN_FULL]]
    if others := report.failures[_SHOWN_IN_FULL:]:
        lines = [line for each in others for line in wrapped(f"  {each.clause}   ", each.message.partition("\n")[0])]
        blocks.append(["Also broken:", *lines])
    if report.passed and report.coverage:
        blocks.append(_coverage_lines(report))
    blocks.append(advice_lines(report))
    if report.declaration:
        blocks.append(["It was judged by this declaration:", "", *(f"  {x}" for x in report.declaration.splitlines())])
    body = "\n\n".join("\n".join(printable(f"  {line}").rstrip() for line in block) for block in blocks if block)
    return f"{headline(report)}\n\n{body}".rstrip()


def failure_lines(failure: Failure) -> list[str]:
    if failure.private:
        return [
            *wrapped(f"{failure.clause}   ", failure.rule),
            "",
            *(x for line in failure.message.splitlines() for x in wrapped("", line)),
        ]
    lines = [*wrapped(f"{failure.clause}   ", failure.rule), "", *failure.message.splitlines()]
    printed = [f"  {line[:200]}" for line in failure.printed.splitlines()]
    more = ["  ..."] if len(printed) > _PRINTED_LINES else []
    printed = ["It printed:", *printed[:_PRINTED_LINES], *more] if printed else []
    for part in (failure.traceback.splitlines(), failure.evidence, printed):
        lines += ["", *part] if part else []
    if failure.script and failure.trace_command:
        lines += ["", f"Reproduce:    python {shlex.quote(failure.script)}"]
        lines += [f"Trace:        {failure.trace_command}"]
    return lines


def advice_lines(report: Record) -> list[str]:
    labelled = [
        ("Behaves like", f"{each.mistake}. {each.hint}") for each in (report.diagnosis.each if report.diagnosis else [])
    ]
    labelled += [("Observed", observation) for observation in report.observations]
    lost = [f"{clause} {has - earned:g}" for clause, (earned, has) in report.points.items() if earned < has]
    if lost and report.score:
        text = f"{', '.join(lost)}; of {sum(has for _, has in report.points.values()):g} in all."
        hidden = " A clause also loses its points when a fault in another keeps it from being shown to hold."
        labelled += [("Points lost", text + hidden if len(lost) > len(report.failures) else text)]
    labelled += [("Cases", counts_text(report))] if report.cases else []
    sizes = (f"{name.replace(' ', '')}={size:,}" for name, size in report.largest.items())
    labelled += [("Largest", f"{'  '.join(sizes)}, not all at once")] if report.largest else []
    labelled += [("Never ran", "; ".join(report.never_ran))] if report.never_ran else []
    labelled += [("Not used", unused_text(report.unused))] if report.unused else []
    labelled += [("Waived", ", ".join(report.waived))] if report.waived else []
    labelled += [("Note", note) for note in report.notes]
    labelled += [("Replay", f"--seed {report.seed}")] if report.seed is not None else []
    return [line for label, text in labelled for line in wrapped(f"{label}:".ljust(14), text)]


def _coverage_lines(report: Record) -> list[str]:
    cells = [(clause, f"{count:>5,}") for clause, count in report.coverage.items()]
    height = -(-len(cells) // 3)
    rows = [[text for cell in cells[row::height] for text in (*cell, "")] for row in range(height)]
    return ["Cases that put each clause to the test:", *aligned(rows, "  ")]
