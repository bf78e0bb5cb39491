"""`pytest --candidate FILE`: one test for each clause, in place of the tests that pytest would collect."""

from argparse import ArgumentError
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from foldspec.definition import general
from foldspec.reporting.report import Report
from foldspec.reporting.text import advice_lines, failure_lines, headline
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import printable


def add_option(parser: pytest.Parser) -> None:
    # An export may lie inside a checkout, whose conftest.py has the option already.
    with suppress(ValueError, ArgumentError):
        parser.addoption("--candidate", action="append", type=Path, metavar="FILE", help="check this solution")


def install(config: pytest.Config, check: Callable[[Path], list[Report]]) -> None:
    """`check` gives a file's reports. The innermost conftest.py is configured first, and decides."""
    if config.getoption("candidate") and not config.pluginmanager.has_plugin(__name__):
        config.pluginmanager.register(_ClauseTests(check), __name__)


class _ClauseTests:
    def __init__(self, check: Callable[[Path], list[Report]]) -> None:
        self._check = check
        self._notes: list[str] = []

    def pytest_ignore_collect(self) -> bool:
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        try:
            reports = [report for path in session.config.getoption("candidate") for report in self._check(path)]
        except FoldspecError as error:
            pytest.exit(f"foldspec: {printable(str(error))}", returncode=2)
        items[:] = [item for report in reports for item in _items(session, report)]
        for item in items:
            session.ihook.pytest_itemcollected(item=item)
        self._notes = [printable(f"{report.candidate}: {note}") for report in reports for note in report.notes]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for note in self._notes:
            terminalreporter.write_line(note)


def _items(session: pytest.Session, report: Report) -> Iterator[pytest.Item]:
    for clause in dict.fromkeys([general.INTERFACE, *report.coverage, *report.points, *report.waived]):
        nodeid = printable(f"{report.candidate}::{report.exercise or 'solution'}::{clause}")
        yield _ClauseItem.from_parent(session, name=clause, nodeid=nodeid, report=report)


class _ClauseItem(pytest.Item):
    def __init__(self, *, report: Report, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._report = report

    def runtest(self) -> None:
        report = self._report
        if failure := next((failure for failure in report.failures if failure.clause == self.name), None):
            lines = [headline(report), "", *failure_lines(failure), "", *advice_lines(report)]
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)
        if self.name in report.waived:
            pytest.skip("waived")
        if self.name in report.unjudged or not report.coverage.get(self.name):
            pytest.skip("not judged: another clause fails first" if report.failures else "no case puts it to the test")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
