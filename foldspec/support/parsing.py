"""Parsing Python from any thread."""

import ast
import threading

# Python 3.11 keeps the depth of a tree under construction in one place for all threads (cpython issue 106905).
_ALONE = threading.Lock()


def parse(source: str) -> ast.Module:
    with _ALONE:
        return ast.parse(source)


def parse_expression(source: str) -> ast.expr:
    with _ALONE:
        return ast.parse(source, mode="eval").body
