"""The hooks of an exported pytest folder's conftest.py."""

from pathlib import Path

import pytest

from foldspec.exporting.exported import HOME, grade
from foldspec.reporting.clause_tests import add_option, install
from foldspec.reporting.report import Report
from foldspec.runner.submission import read_submission
from foldspec.support.errors import FoldspecError


def pytest_addoption(parser: pytest.Parser) -> None:
    add_option(parser)


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("candidate") and not config.getoption("help"):
        raise pytest.UsageError("name the solution to grade: python FOLDER FILE")
    plugins = (getattr(plugin, "__file__", None) for plugin in config.pluginmanager.get_plugins())
    obeyed = [Path(path).resolve() for path in (config.inipath, *plugins) if path]
    folders = {path.resolve().parent for path in config.getoption("candidate") or ()}
    if foreign := [path for path in obeyed if path.parent in folders - {HOME}]:
        raise pytest.UsageError(f"pytest obeyed {foreign[0]}, which lies beside the solution. Use: python FOLDER FILE")
    install(config, _check)


def _check(path: Path) -> list[Report]:
    submission = read_submission(path)
    if submission.missing:
        raise FoldspecError(submission.unreadable)
    return [grade(lambda exercise: submission)]
