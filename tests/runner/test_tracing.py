"""The tracer sees the same on every version of Python."""

import pytest

from foldspec.runner.inside import statements
from foldspec.runner.inside.tracing import Tracer


def news_of(source, *arguments, has_source=True):
    names, tracer = {}, Tracer()
    exec(statements.compiled("traced.py", source) if has_source else source, names)
    with tracer.watching():
        names["f"](*arguments)
    return tracer.news()


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("return n > 17, n == 200, n < -777, n * 0.5", [0.5, 17, 200, 777]),
        ("return n > 2**15, n > 1 << 7, n > 4 * 1024 + 1", [128, 4097, 32768]),
        ("return 'abc'[:33], n in (40,\n        50), n in {60}", [33, 40, 50, 60]),
        ("return [x > 21 for x in [n]], lambda: 22, True, '23'", [21, 22]),
        ("def g(size: int = 64):\n        return 65", [64, 65]),
        ("class A:\n        size = 70", [70]),
        ("return n or 7**7**77 or 3 / 0", [3, 7, 7**77]),
    ],
    ids=range(7),
)
def test_numbers_are_read_as_written(body, numbers):
    assert news_of(f"def f(n, option=99):\n    {body}\n", 1)["numbers"] == numbers


def test_numbers_are_read_in_methods_and_without_source():
    assert news_of("class A:\n    def g(self):\n        return 31\nf = A().g\n")["numbers"] == [31]
    assert news_of("def f(n):\n    return n > 17, n > 777", 1, has_source=False)["numbers"] == [17, 777]


def test_a_first_call_records_its_branches():
    source = "def f(n):\n    if n:\n        n += 1\n    return n\n"
    (taken,), (not_taken,) = (news_of(source, n)["branches"] for n in (1, 0))
    assert taken != not_taken
    assert taken.partition(">")[0] == not_taken.partition(">")[0]
