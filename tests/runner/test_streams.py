"""What scripts do to their standard streams."""

import pytest

from foldspec.runner.submission import from_source
from helpers import HEAD, doing


@pytest.mark.parametrize(
    "statement",
    [
        "for each in (sys.stdin, sys.stdout, sys.stderr): each.reconfigure(encoding='utf-8', line_buffering=True)",
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')",
        "sys.stdout = codecs.getwriter('utf-8')(sys.stdout.detach())",
        "sys.stderr.close()",
        "faulthandler.enable(); os.write(sys.stdout.fileno(), b''); sys.stdout.buffer.write(b'')",
        "assert (sys.stdout.encoding.lower(), sys.stdout.name, sys.stdout.isatty()) == ('utf-8', '<stdout>', False)",
    ],
    ids=range(6),
)
def test_the_file_loads_and_what_it_prints_is_shown_with_its_own_case(marker, statement):
    source = f"import codecs, faulthandler, io, os, sys\n{statement}\n" + doing(HEAD, "print('é', end='')")
    report = marker.run(from_source("a", source))
    assert report.passed, report
    assert {example["printed"] for example in report.as_dict()["examples"]} == {"é"}
