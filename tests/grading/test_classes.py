import csv
import html
import json
from pathlib import Path

import pytest

from downloads import CLASS, RIGHT, WRONG, canvas_name, download, zipped
from foldspec.grading.classes.choosing import submission_from
from foldspec.grading.classes.platforms import read_download
from helpers import HEAD, SUITE, cli, write


def chosen(files, as_zip=True):
    for name, content in {"class.zip": zipped(files)}.items() if as_zip else files.items():
        write(name if as_zip else f"class/{name}", content)
    students = read_download(Path("class.zip" if as_zip else "class"), HEAD).students
    found = {each.label: (submission_from(each.files, HEAD), each.notes) for each in students}
    assert len(found) == len(students)
    return found


@pytest.mark.slow
def test_a_messy_class_gets_one_mark_each_feedback_and_a_page():
    people = [*enumerate(CLASS, start=1000), (7, "Abel Absent")]
    sheet = "Identifier,Full name,Status,Grade,Maximum Grade\n"
    sheet += "".join(f"Participant {number},{name},Submitted,,20.00\n" for number, name in people)
    options = "--students", "--json", "--gradebook", write("my sheet.csv", sheet), "--out-of", 10
    done = cli("grade", SUITE, write("class.zip", zipped(download("moodle"))), *options)
    found = {record["student"]: record for record in map(json.loads, done.stdout.splitlines())}
    assert len(done.stdout.splitlines()) == len(CLASS) >= 30
    for student, (_, verdict, words) in CLASS.items():
        record = found[student]
        assert (student, record["verdict"], record["score"] == 1) == (student, verdict, verdict == "pass")
        assert words in " ".join([*record["notes"], *(failure["message"] for failure in record["failures"])])
    assert found["Vic Starter"]["score"] == 0 < found["Ben Wrong"]["score"]
    assert found["Xia Unclear"]["score"] is None

    rows = list(csv.DictReader(Path("marks/marks.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["student"], rows[0]["student_id"], rows[0]["score"]) == (
        "'=Fox <b>O'Neil",
        str(999 + len(CLASS)),
        "0.0",
    )
    assert len(list(Path("marks/feedback").iterdir())) == len(CLASS)
    assert "always-sum" in Path("marks/feedback/Ben Wrong.txt").read_text()
    page = Path("marks/index.html").read_text()
    assert [part for part in ("<script", "<b>", "http://", "https://") if part in page] == []
    marks = {x["Full name"]: x["Grade"] for x in csv.DictReader(Path("marks/gradebook.csv").read_text().splitlines())}
    expected = {name: "" if x["score"] is None else f"{10 * x['score']:.2f}" for name, x in found.items()}
    assert (marks, Path("my sheet.csv").read_text()) == (expected | {"Abel Absent": ""}, sheet)
    assert ("Abel Absent" in page, "Abel Absent" in done.stderr) == (True, True)
    assert "&lt;b&gt;O&#x27;Neil" in page
    assert found["Ben Wrong"]["diagnosis"]["hint"].split(".")[0] in html.unescape(page)


@pytest.mark.parametrize("as_zip", [True, False])
@pytest.mark.parametrize("platform", ["canvas", "gradescope", "nbgrader", "blackboard"])
def test_every_platform_gives_the_same_files(platform, as_zip):
    def essence(submission):
        return (
            submission.content,
            sorted(submission.modules.values()),
            len(submission.rivals),
            bool(submission.unreadable),
        )

    expected = {
        canvas_name(x) if platform == "canvas" else x: essence(each)
        for x, (each, _) in chosen(download("moodle")).items()
    }
    assert {name: essence(each) for name, (each, _) in chosen(download(platform), as_zip).items()} == expected


def test_namesakes_are_two_students_and_online_text_is_not_a_third():
    folders = [
        "Li Wei_1_assignsubmission_file_/a.py",
        "Li Wei_2_assignsubmission_file_a.py",
        "Li Wei_2_assignsubmission_onlinetext/a.html",
    ]
    assert list(chosen(dict.fromkeys(folders, RIGHT))) == ["Li Wei (1)", "Li Wei (2)"]


def test_gradescope_marks_each_member_of_a_group_by_their_latest_submission():
    def entry(number, time, *names):
        members = "".join(f"  - :name: {name}\n    :email: {name}@example.org\n" for name in names)
        return f"submission_{number}:\n  :submitters:\n{members}  :created_at: {time}\n"

    metadata = (
        entry(1, "2026-01-01 12:00:00 -08:00", "Ana")
        + entry(2, "2026-01-01 13:00:00 Z", "Ana", "Ben")
        + entry(3, "", "Cai")
    )
    found = chosen({"submission_1/a.py": RIGHT, "submission_2/a.py": WRONG, "submission_metadata.yml": metadata})
    assert {name: each.content.decode() for name, (each, _) in found.items()} == {"Ana": RIGHT, "Ben": WRONG, "Cai": ""}
    assert "submission_1" in found["Ana"][1][0]


def test_nbgraders_exchange_gives_the_latest():
    times = {"2026-01-02 09:00:00.000000 UTC": RIGHT, "2026-01-01 23:00:00.000000 UTC": WRONG}
    ((submission, notes),) = chosen({f"inbound/ana+ps1+{time}+x/a.py": text for time, text in times.items()}).values()
    assert (submission.content.decode(), "2026-01-02" in notes[0]) == (RIGHT, True)


def test_a_link_is_not_followed_and_earlier_marks_are_kept():
    write("class/ana/solution.py", RIGHT)
    Path("class/ben").mkdir()
    Path("class/ben/solution.py").symlink_to(Path("class/ana/solution.py").resolve())
    edited = write("marks/feedback/ana.txt", "Well done.")
    assert "solution.py is a symbolic link" in cli("grade", SUITE, "class", "--students").stdout
    assert (edited.read_text(), Path("marks-2/index.html").exists()) == ("Well done.", True)


def test_canvas_goes_by_the_upload_and_not_by_a_browsers_number():
    ((submission, _),) = chosen({"ana_7_15_solution (2).py": WRONG, "ana_LATE_7_92_solution.py": RIGHT}).values()
    assert submission.content.decode() == RIGHT
