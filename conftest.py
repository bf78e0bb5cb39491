"""`pytest --candidate FILE` fuzzes that file, with one test for each clause. Without it, pytest tests foldspec."""

from functools import partial

import pytest

from foldspec.api import fuzz_each
from foldspec.fuzzing.settings import Settings
from foldspec.reporting.clause_tests import add_option, install


def pytest_addoption(parser: pytest.Parser) -> None:
    add_option(parser)
    parser.addoption("--seed", type=int, help="with --candidate: replay the run that printed this seed")
    parser.addoption("--waive", action="append", default=[], metavar="CLAUSE", help="with --candidate: skip a clause")


def pytest_configure(config: pytest.Config) -> None:
    install(
        config, partial(fuzz_each, settings=Settings(seed=config.getoption("seed"), waived=config.getoption("waive")))
    )
