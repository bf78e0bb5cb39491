"""One messy class, as each platform delivers it."""

import io
import zipfile

from foldspec.authoring import registry
from foldspec.reporting.starter import starter
from helpers import HEAD, mistaken, notebook, reference

RIGHT, WRONG, STARTER = reference(HEAD), mistaken(HEAD, "always-sum"), starter(registry.spec(HEAD))
UUID = "3f2b8c1e-5a4d-4e6f-9b7a-1c2d3e4f5a6b"
OTHER = "def another_exercise(x):\n    return x\n"
WITH_HELPER = RIGHT.replace("import math", "import utils as math")


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def nested(content, depth):
    return nested(zipped({"inner.zip": content}), depth - 1) if depth else content


# Each student's files, verdict, and some words of the row.
CLASS = {
    "Ana Plain": ({"solution.py": RIGHT}, "pass", ""),
    "Ben Wrong": ({"solution.py": WRONG}, "fail", ""),
    "Chloé Ünal": ({"lösung é.py": "\ufeff" + RIGHT.replace("\n", "\r\n")}, "pass", ""),
    "Dev Notebook": ({"hw 3.ipynb": notebook("!pip install torch", RIGHT)}, "pass", ""),
    "Eli Text": ({"solution.py.txt": RIGHT}, "pass", ""),
    "Fay Report": ({"report.pdf": "%PDF"}, "invalid", "only report.pdf"),
    "Gus Both": ({"solution.py": RIGHT, "report.pdf": "%PDF"}, "pass", ""),
    "Hal Zip": ({"hw.zip": zipped({"hw/solution.py": RIGHT, "__MACOSX/hw/._solution.py": WRONG})}, "pass", ""),
    "Ida Nested": ({"hw.zip": nested(zipped({"solution.py": RIGHT}), 1)}, "pass", ""),
    "Jon Deep": ({"hw.zip": nested(zipped({"solution.py": RIGHT}), 3)}, "invalid", "inside 3 others"),
    "Kim Helper": ({"solution.py": WITH_HELPER, "utils.py": "import matplotlib\nfrom math import sqrt"}, "pass", ""),
    "Lea Other": ({"solution.py": WITH_HELPER, "utils.py": "def sqrt(x): return x"}, "fail", ""),
    "Max Borrower": ({"solution.py": WITH_HELPER}, "fail", "No module named 'utils'"),
    "Nia Package": (
        {
            "hw.zip": zipped(
                {
                    "hw/main.py": RIGHT.replace("import math", "from .lib import roots as math"),
                    "hw/lib/roots.py": "from math import sqrt",
                }
            )
        },
        "pass",
        "",
    ),
    "Oli Again": ({"solution.py": WRONG, "solution-1.py": RIGHT}, "pass", "solution-1.py counts as the latest"),
    "Pia Worse": ({"solution-9.py": RIGHT, "solution-10.py": WRONG}, "fail", "in place of solution-9.py"),
    "Quin Broke": ({"solution.py": RIGHT, "solution (1).py": f"def {HEAD}(:"}, "invalid", "SyntaxError"),
    "Rae Renamed": ({"solution-1.py": WITH_HELPER, "utils.py": "", "utils-1.py": "from math import sqrt"}, "pass", ""),
    "Sam Old": ({"solution.py": RIGHT, "solution_old.py": WRONG}, "pass", "and not solution_old.py"),
    "Tia Attempts": ({"hw.zip": zipped({"attempt1/a.py": WRONG, "attempt2/a.py": RIGHT})}, "pass", "attempt2"),
    "Ray Backup": ({"solution.py": RIGHT, "solution_v1.py": WRONG}, "pass", "in place of solution_v1.py"),
    "Roy Second": ({"solution_v2.py": RIGHT, "solution.py": WRONG}, "pass", "in place of solution.py"),
    "Tom Text": ({"solution.py.txt": WRONG, "solution.py-1.txt": RIGHT}, "pass", "in place of solution.py.txt"),
    "Una Long": ({f"solution-{UUID}.py": WITH_HELPER, f"utils-{UUID}.py": "from math import sqrt"}, "pass", ""),
    "Val Leftover": ({"solution.py": f"{RIGHT}\nbatch = torch.load('example.pt')"}, "pass", "Skipped line"),
    "Uma Final": ({"hw.py": WRONG, "hw_FINAL.py": RIGHT}, "pass", ""),
    "Vic Starter": ({"solution.py": STARTER}, "fail", ""),
    "Wen Kept": ({"given.py": STARTER, "mine.py": RIGHT}, "pass", ""),
    "Xia Unclear": ({"a.py": RIGHT, "b.py": WRONG}, "invalid", "a.py would score 100%"),
    "Yan Either": ({"hw.py": RIGHT, "hw.ipynb": notebook(RIGHT)}, "pass", "all get this mark"),
    "Zoe Tests": ({"solution.py": RIGHT, "check.py": f"from solution import {HEAD}"}, "pass", ""),
    "Abe Damaged": ({"hw.zip": b"PK not really"}, "invalid", "is not a zip"),
    "Bea Bomb": ({"hw.zip": zipped({"solution.py": "#" * 2**24})}, "invalid", "larger than the limit"),
    "Cal Slip": ({"hw.zip": zipped({"../../solution.py": RIGHT})}, "pass", ""),
    "Dee Checkpoint": (
        {"hw.zip": zipped({"a.ipynb": notebook(RIGHT), ".ipynb_checkpoints/a.ipynb": notebook(WRONG)})},
        "pass",
        "",
    ),
    "Eve Rezipped": (
        {"hw.zip": zipped({"a.py": RIGHT}), "hw-1.zip": zipped({"b.py": WRONG})},
        "fail",
        "in place of hw.zip",
    ),
    "Gil Problems": ({"problem-1.py": RIGHT, "problem-2.py": OTHER}, "pass", "is not defined in problem-2.py"),
    "Han Dates": ({"hw-01-31.py": WRONG, "hw-02-01.py": RIGHT}, "invalid", "hw-02-01.py would score 100%"),
    "Ivy Browser": ({"hw.ipynb.json": notebook(RIGHT)}, "pass", ""),
    "Jay Digits": ({"hw.zip": zipped({f"a ({'9' * 5000}).py": RIGHT})}, "invalid", "more than 1,000 characters"),
    "=Fox <b>O'Neil": ({"solution.py": "raise ValueError('<script>alert(1)</script>')"}, "invalid", "<script>"),
}


def canvas_name(student):
    return "".join(filter(str.isalpha, student.lower()))


def download(platform):
    """Its files by path."""
    files, metadata = {"__MACOSX/._x": "", ".DS_Store": ""}, []
    for number, (student, (own, _, _)) in enumerate(CLASS.items(), start=1000):
        for upload, (name, content) in enumerate(own.items(), start=10 * number):
            path = {
                "moodle": f"{student}_{number}_assignsubmission_file_/{name}",
                "canvas": f"{canvas_name(student)}_{'LATE_' if number % 7 == 0 else ''}{number}_{upload}_{name}",
                "gradescope": f"assignment_7_export/submission_{number}/{name}",
                "nbgrader": f"course/submitted/{student}/ps1/{name}",
                "blackboard": f"hw_2_s{number}_attempt_2026-03-02-11-30-00_{name}",
            }[platform]
            files[path] = content
        if platform == "nbgrader":
            files[f"course/submitted/{student}/ps1/timestamp.txt"] = "2026-01-01 10:00:00.000000 UTC"
        if platform == "blackboard":
            files[f"hw_2_s{number}_attempt_2026-03-02-11-30-00.txt"] = (
                f"Name: {student} (s{number})\r\nAssignment: hw_2"
            )
        metadata += [f"submission_{number}:", "  :submitters:", f'  - :name: "{student}"', f"    :sid: '{number}'"]
        metadata += ["  :created_at: 2026-01-01 10:00:00.123456000 Z", "  :results: !ruby/hash:Other {}"]
    more = {
        "gradescope": {"assignment_7_export/submission_metadata.yml": "\n".join(["---", *metadata])},
        "nbgrader": {"course/source/ps1/a.ipynb": notebook(RIGHT), "course/gradebook.db": ""},
    }
    return files | more.get(platform, {})
