"""Files as people really save them, and files that cannot be checked."""

import pytest

from foldspec.fuzzing.candidates import fuzz_submission
from foldspec.runner.submission import MAX_SOURCE_BYTES, read_submission
from helpers import BUCKETS, HEAD, edited, mistaken, notebook, reference, write

RIGHT = reference(BUCKETS)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + f"# é\n\n{RIGHT}".replace("\n", "\r\n").encode(),
        f"# coding: latin-1\n# é\n{RIGHT}".encode("latin-1"),
        f"print('noise')\n{RIGHT}\ntorch.set_grad_enabled(False)\nif __name__ == '__main__':\n    raise SystemExit(3)",
        f"from foldspec import assert_conforms\nimport dataclasses, pydantic\n{RIGHT}",
        f"{RIGHT}\ninner = {BUCKETS}\n{BUCKETS} = torch.compile(lambda *args, **kwargs: inner(*args, **kwargs))",
    ],
    ids=["bom-crlf", "declared-encoding", "script", "installed-packages", "wrapped"],
)
def test_right_files_pass(fuzz, content):
    report = fuzz(content, "my solution é.py")
    assert report.passed, report


def test_neighbours_can_be_imported_even_by_names_that_foldspec_uses(fuzz):
    write("work/generators.py", RIGHT)
    assert fuzz(f"from generators import {BUCKETS}", "work/solution.py").passed


@pytest.mark.parametrize("is_package", [True, False])
def test_a_file_in_a_package_can_import_by_relative_names(fuzz, is_package):
    write("work/course/losses/core.py", RIGHT)
    source = f"from .core import {BUCKETS}"
    if is_package:
        for name in ("__init__", "losses/__init__", "shared"):
            write(f"work/course/{name}.py", "")
        source += "\nfrom .. import shared\nimport course.shared"
    report = fuzz(source, "work/course/losses/solution.py")
    assert report.passed, report


@pytest.mark.slow
def test_a_file_with_both_functions_is_checked_for_both(campaign):
    reports = fuzz_submission(campaign, read_submission(write("both.py", RIGHT + mistaken(HEAD, "always-sum"))))
    assert {report.exercise: report.verdict for report in reports} == {HEAD: "fail", BUCKETS: "pass"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.py", "def f(:\n", "a.py, line 1: SyntaxError"),
        ("a.py", "", "defines no function named"),
        ("a.py", "def masked_lm_loss(): pass", "Is masked_lm_loss a misspelling?"),
        ("a.py", f"{BUCKETS} = 3", "is not a function"),
        ("a.py", edited(BUCKETS, "    sym_id: torch.Tensor,\n", ""), "no parameter named sym_id"),
        ("a.py", edited(BUCKETS, "int = 32", "int"), "with its options left out"),
        ("a.py", f"def {HEAD}(masks, activations, parameters, structure, **options): pass", "masks where activations"),
        ("a.py", "import absent_package", "No module named 'absent_package'"),
        ("a.py", f"{RIGHT}\nimport sys\nsys.exit(0)", "SystemExit"),
        ("a.py", "import foldspec\nfoldspec.fuzz(print)", "cannot run foldspec"),
        ("a.py", RIGHT.encode("utf-16"), "not UTF-8"),
        ("a.py", "#" * (MAX_SOURCE_BYTES + 1), "larger than the limit"),
        ("a.ipynb", notebook(RIGHT)[:-9], "not a Jupyter notebook"),
        ("a.ipynb", notebook("x = 1", f"def {HEAD}(:"), "cell 3, line 1"),
    ],
    ids=range(14),
)
def test_what_cannot_be_checked_is_invalid_and_says_why(fuzz, name, content, cause):
    report = fuzz(content, name)
    assert (report.verdict, report.failures[0].clause) == ("invalid", "interface")
    assert cause in report.failures[0].message
