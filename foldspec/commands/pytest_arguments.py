"""A pytest plugin of one hook, which adds no option.

Until a conftest.py has declared --candidate, pytest takes its FILE for a test path, and so looks for conftest.py
beside FILE and not in the working folder.
"""

from itertools import pairwise

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    paths = early_config.known_args_namespace.file_or_dir
    for option, value in pairwise(args):
        if option == "--candidate" and value in paths:
            paths.remove(value)
