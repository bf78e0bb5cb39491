"""What a class's marks come to: a file for each student, and one page for the teacher, which needs no network."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import mean, median
from urllib.parse import quote

from foldspec.reporting.report import Report
from foldspec.reporting.text import percent
from foldspec.support.formatting import aligned, counted, printable, sentences

PAGE, TABLE, FEEDBACK, GRADEBOOK = "index.html", "marks.csv", "feedback", "gradebook.csv"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
table { border-collapse: collapse; width: 100% } th { font-size: .85rem; color: #57606a }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #d8dee4 }
td { overflow-wrap: anywhere; min-width: 4.5rem } td:first-child { min-width: 11rem } .quiet { color: #57606a }
.pass { color: #116329 } .fail { color: #a40e26 } .incomplete, .timeout, .invalid, .incomplete { color: #7d4e00 }
.bars { display: flex; gap: 4px; max-width: 44rem } .bars > div { flex: 1; text-align: center; font-size: .8rem }
.column { height: 8.5rem; display: flex; flex-direction: column; justify-content: end; border-bottom: 1px solid }
.bar { background: #3b6ea8 }
"""


class _Markup(str):
    """Ours, and so not to be escaped."""


def feedback_names(reports: Sequence[Report]) -> list[str]:
    """Safe on any file system, and distinct on one that ignores case."""
    names, uses = [], Counter[str]()
    for report in reports:
        stem = re.sub(r"[^\w ()'-]+", "_", report.student or "").strip(" -")[:50] or "student"
        uses[stem.casefold()] += 1
        names.append(f"{stem}.txt" if uses[stem.casefold()] == 1 else f"{stem}.{uses[stem.casefold()]}.txt")
    return names


def feedback_text(report: Report) -> str:
    rows = [
        (clause, f"{earned:g} of {has:g}", _state(report, clause, earned, has))
        for clause, (earned, has) in report.points.items()
    ]
    points = ["", "  Points:", *aligned(rows, "    ")] if rows else []
    brief = replace(report, coverage={}, largest={}, points={})
    return "\n".join([str(brief), *points]) + "\n"


def class_page(reports: Sequence[Report], exercise: str, remark: str, gradebook: Mapping[str, Sequence[str]]) -> str:
    """`remark` is on the download, and `gradebook` gives the people to whom each remark on the sheet applies."""
    scores, files = [each.score for each in reports if each.score is not None] or [0], feedback_names(reports)
    of_all = [note for note in reports[0].notes if reports[1:] and all(note in each.notes for each in reports)]
    links = [
        _Markup(f'<a href="{FEEDBACK}/{quote(name)}">{_text(x.student)}</a>')
        for x, name in zip(reports, files, strict=True)
    ]
    unmarked = [(link, _cause(x)) for link, x in zip(links, reports, strict=True) if not x.score]
    marks = [
        (
            link,
            "none yet" if x.score is None else percent(x.score),
            _Markup(f'<span class="{x.verdict}">{x.verdict}</span>'),
            x.candidate,
            _faults(x),
            sentences(note for note in x.notes if note not in of_all),
        )
        for link, x in zip(links, reports, strict=True)
    ]
    totals = f"{counted(len(reports), 'student')}, of whom {sum(map(bool, reports))} passed."
    sections = [
        f"<h1>{_text(exercise)}</h1>",
        f"<p>{totals} Mean {mean(scores):.0%}, median {median(scores):.0%}. {_text(sentences(of_all))}</p>",
        f"<p>{_text(remark)}</p>",
        f"<h2>Distribution of marks</h2>{_distribution(scores)}",
        _table("No points: look at these", ("student", "why"), unmarked),
        _table("Gradebook: look at these", ("what", "who"), ((x, "; ".join(who)) for x, who in gradebook.items())),
        _table("Commonest mistakes", ("mistake", "students", "hint"), _mistakes(reports)),
        _table("Broken clauses", ("clause", "students", "rule"), _clauses(reports)),
        _table("Marks", ("student", "mark", "verdict", "file", "faults", "notes"), marks),
        f'<p class="quiet">foldspec {reports[0].foldspec_version}, '
        f"suite {_text((reports[0].suite_sha256 or '')[:16])}</p>",
    ]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<title>Marks: {_text(exercise)}</title><style>{_STYLE}</style>"
    )
    return "\n".join(
        ["<!doctype html>", '<html lang="en">', f"<head>{head}</head>", "<body>", *sections, "</body></html>\n"]
    )


def _state(report: Report, clause: str, earned: float, has: float) -> str:
    if any(failure.clause == clause for failure in report.failures):
        return "broken"
    return (
        ""
        if earned == has
        else "too few of its cases gave a result"
        if earned
        else "not shown, because of the failures above"
    )


def _text(value: object) -> str:
    return value if isinstance(value, _Markup) else html.escape(printable(str(value)))


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>\n" for row in rows)
    heads = "".join(f"<th>{name}</th>" for name in header)
    return f"<h2>{title}</h2>\n<table><tr>{heads}</tr>\n{body}</table>" if body else ""


def _distribution(scores: list[float]) -> str:
    counts = Counter(int(10 * score) for score in scores)
    columns = (
        f'<div><div class="column">{counts[tenth] or ""}'
        f'<div class="bar" style="height:{7 * counts[tenth] / max(counts.values()):.2f}rem">'
        f"</div></div>{f'{10 * tenth}&ndash;{10 * tenth + 9}' if tenth < 10 else '100%'}</div>"
        for tenth in range(11)
    )
    return f'<div class="bars">{"".join(columns)}</div>'


def _mistakes(reports: Sequence[Report]) -> list[tuple[str, int, str]]:
    found = [each for report in reports if report.diagnosis for each in report.diagnosis.each]
    hints = {each.mistake: " ".join([each.hint, *each.further_hints]) for each in found}
    return [(name, count, hints[name]) for name, count in Counter(each.mistake for each in found).most_common(15)]


def _clauses(reports: Sequence[Report]) -> list[tuple[str, int, str]]:
    rules = defaultdict[str, list[str]](list)
    for failure in (failure for report in reports if report.verdict == "fail" for failure in report.failures):
        rules[failure.clause].append(failure.rule)
    return sorted(((clause, len(each), each[0]) for clause, each in rules.items()), key=lambda row: -row[1])


def _faults(report: Report) -> str:
    named = [each.mistake for each in report.diagnosis.each] if report.diagnosis else []
    return ", ".join(named or [failure.clause for failure in report.failures])


def _cause(report: Report) -> str:
    first = [failure.message[:300] for failure in report.failures[:1]]
    return " ".join([*first, *(note for note in report.notes if not first or note.startswith("This is no mark"))])
