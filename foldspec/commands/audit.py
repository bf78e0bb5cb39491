"""foldspec audit"""

from json import dumps

import typer

from foldspec.commands import options


def audit(suite: options.Suite, json: options.Json = False) -> None:
    """Show which cases of a suite catch which mistakes."""
    from foldspec.suites.auditing import audit_record, audit_text
    from foldspec.suites.storage import read_suite

    record = audit_record(read_suite(suite))
    typer.echo(dumps(record) if json else audit_text(record))
