"""How strong a suite is, from what `generate` measured and stored in it."""

from typing import Any

from foldspec.reporting.text import unused_text
from foldspec.suites.storage import Suite
from foldspec.support.formatting import aligned, counted, printable, wrapped


def audit_record(suite: Suite) -> dict[str, Any]:
    cases, mutants = suite.manifest["cases"], suite.manifest.get("mutants", {})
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
        "dtypes": suite.signature.dtypes,
        "only": suite.signature.only,
        "drawn": len(drawn),
        "large": sum(not trial.is_small for trial in suite.trials),
        "notes": suite.notes,
        "unused": suite.manifest.get("unused", {}),
        "clauses": {
            clause: {
                kind: sum(clause in case["clauses"] for case in cases if case["public"] == (kind == "public"))
                for kind in ("public", "private")
            }
            for clause in suite.spec.judged
        },
        "points": {clause.id: clause.points for clause in suite.spec.clauses},
        "mistakes": mistakes,
        "mutants": mutants,
        "survivors": [name for name, each in mutants.items() if not each["caught_by"] and not each["equivalent"]],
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
    ]
    if known:
        lacking = "other outputs, dtypes or sizes" if record["dtypes"] or record["only"] else "large cases"
        lines += [
            f"They catch {known - len(record['missed'])} of {known} known mistakes, {twice} of them twice or more by a "
            f"wide margin.{f' The rest need {lacking}.' if record['missed'] else ''}",
            f"The drawn ones alone catch {known - len(record['missed_by_drawn'])}, and the public ones alone "
            f"{known - len(record['missed_by_public'])}.",
        ]
    if mutants := record["mutants"].values():
        caught, survivors = sum(bool(each["caught_by"]) for each in mutants), len(record["survivors"])
        rest = (
            [f"{len(mutants) - caught - survivors} are declared equivalent"]
            if caught + survivors < len(mutants)
            else []
        )
        rest += [f"{survivors} survive, which `foldspec audit` lists"] if survivors else []
        lines.append(f"They catch {'; '.join([f'{caught} of {len(mutants)} mutants of the reference', *rest])}.")
    lines += [f"Not used: {unused_text(record['unused'])}."] if record["unused"] else []
    return "\n".join([*lines, *record["notes"]])


def audit_text(record: dict[str, Any]) -> str:
    clauses = [(clause, record["points"][clause], *counts.values()) for clause, counts in record["clauses"].items()]
    lines = aligned([("clause", "points", "public cases", "private cases"), *clauses])
    lines += [*_mistake_lines(record), *_mutant_lines(record)]
    return "\n".join([*map(printable, lines), "", summary(record)])


def _mistake_lines(record: dict[str, Any]) -> list[str]:
    rows = []
    for mistake, entry in record["mistakes"].items():
        widely = [name for name in entry["caught_by"] if name not in entry["narrowly"]]
        rows.append((mistake, entry["clause"], len(entry["caught_by"]), len(widely), ", ".join(widely[:2])))
    lines = [
        "",
        *aligned([("known mistake", "clause", "cases", "widely", "the first of them (--json lists all)"), *rows]),
        "",
        "The public cases alone would let through:",
        *wrapped("  ", ", ".join(record["missed_by_public"]) or "nothing"),
    ]
    return lines if rows else []


def _mutant_lines(record: dict[str, Any]) -> list[str]:
    mutants, survivors = record["mutants"], record["survivors"]
    lines = [
        f"The mutant {name} is declared equivalent, but the case {each['caught_by'][0]} catches it."
        for name, each in mutants.items()
        if each["equivalent"] and each["caught_by"]
    ]
    if survivors:
        lines += [
            *aligned(
                [("survivor", "line", "change"), *((x, mutants[x]["line"], mutants[x]["change"]) for x in survivors)]
            ),
            "",
            "For each, add a case that catches it (an example, or generate --case) or, if none can, say why:",
            f'  {record["exercise"]}.equivalent("{survivors[0]}", "the reason")',
        ]
    return ["", *lines] if lines else []
