"""How strong a suite is, from what `generate` measured and stored in it."""

from typing import Any

from foldspec.formatting import aligned, counted, printable, wrapped
from foldspec.suites.storage import Suite


def audit_record(suite: Suite) -> dict[str, Any]:
    cases = suite.manifest["cases"]
    public = {case["name"] for case in cases if case["public"]}
    drawn = {case["name"] for case in cases if case.get("drawn", case["name"].startswith("random"))}
    mistakes = {
        mistake: {
            "clause": clause,
            "caught_by": [case["name"] for case in cases if mistake in case["catches"]],
            "narrowly": [case["name"] for case in cases if mistake in case["narrowly"]],
        }
        for mistake, clause in suite.manifest["mistakes"].items()
    }
    return {
        "suite": str(suite.folder),
        "exercise": suite.spec.name,
        "cases": {"public": len(public), "private": len(cases) - len(public)},
        "drawn": len(drawn),
        "large": sum(not trial.is_small for trial in suite.trials),
        "notes": suite.notes,
        "clauses": {
            clause: {
                kind: sum(clause in case["clauses"] for case in cases if case["public"] == (kind == "public"))
                for kind in ("public", "private")
            }
            for clause in suite.spec.clause
        },
        "mistakes": mistakes,
        "missed": [mistake for mistake, entry in mistakes.items() if not entry["caught_by"]],
        "missed_by_public": [mistake for mistake, entry in mistakes.items() if public.isdisjoint(entry["caught_by"])],
        "missed_by_drawn": [mistake for mistake, entry in mistakes.items() if drawn.isdisjoint(entry["caught_by"])],
    }


def caught_twice(record: dict[str, Any]) -> int:
    """How many mistakes two cases or more catch by a wide margin."""
    return sum(len(entry["caught_by"]) - len(entry["narrowly"]) >= 2 for entry in record["mistakes"].values())


def summary(record: dict[str, Any]) -> str:
    known, cases, twice = len(record["mistakes"]), record["cases"], caught_twice(record)
    lines = [
        f"{printable(record['suite'])}: {record['exercise']}, {cases['public']} public and "
        f"{counted(cases['private'], 'private case')}: {record['drawn']} drawn, {record['large']} large.",
        f"They catch {known - len(record['missed'])} of {known} known mistakes, {twice} of them twice or more by a "
        "wide margin.",
        f"The drawn ones alone catch {known - len(record['missed_by_drawn'])}, and the public ones alone "
        f"{known - len(record['missed_by_public'])}.",
    ]
    return "\n".join([*lines, *record["notes"]])


def audit_text(record: dict[str, Any]) -> str:
    clauses = [(clause, *counts.values()) for clause, counts in record["clauses"].items()]
    mistakes = []
    for mistake, entry in record["mistakes"].items():
        widely = [name for name in entry["caught_by"] if name not in entry["narrowly"]]
        mistakes.append((mistake, entry["clause"], len(entry["caught_by"]), len(widely), ", ".join(widely[:2])))
    lines = [
        *aligned([("clause", "public cases", "private cases"), *clauses]),
        "",
        *aligned([("known mistake", "clause", "cases", "widely", "the first of them (--json lists all)"), *mistakes]),
        "",
        "The public cases alone would let through:",
        *wrapped("  ", ", ".join(record["missed_by_public"]) or "nothing"),
    ]
    return "\n".join([*map(printable, lines), "", summary(record)])
