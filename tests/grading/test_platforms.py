from pathlib import Path

import pytest

from downloads import RIGHT, zipped
from foldspec.grading.classes.platforms import read_download
from foldspec.grading.classes.students import Platform
from foldspec.support.errors import FoldspecError
from helpers import HEAD, write

LAB = [f"lab_3_2027000{number}_solution.py" for number in range(3)]


def read(names, platform=None):
    files = names if isinstance(names, dict) else {name: RIGHT if ".py" in name else "" for name in names}
    return read_download(write("class.zip", zipped(files)), HEAD, platform)


def rows(download):
    return {(x.label, x.id): sorted(file.shown for file in x.files) for x in download.students}


@pytest.mark.parametrize(
    "expected",
    [
        {
            "anon_aB3dE_9001_a.py": ("anon_aB3dE", "anon_aB3dE", "a.py"),
            "LATE_anon_12345_9002_a.py": ("anon_12345", "anon_12345", "a.py"),
        },
        {"tue_1_101_9001_a.py": ("tue_1", "101", "a.py"), "wed_1_102_9002_a.py": ("wed_1", "102", "a.py")},
        {"tue_1_101_text.html": ("tue_1", "101", "text.html"), "tue_2_LATE_102_9002_a.py": ("tue_2", "102", "a.py")},
        {
            "year_2027_101_9001_a.py": ("year_2027", "101", "a.py"),
            "ana_12_9002_2027001_a.py": ("ana", "12", "2027001_a.py"),
            "ben_13_9003_a.py": ("ben", "13", "a.py"),
        },
        {"ana_101_9001_2_a.py": ("ana", "101", "2_a.py"), "ben_102_9002_2027002_a.py": ("ben", "102", "2027002_a.py")},
        {
            "2ana_101_9001_a.py": ("2ana", "101", "a.py"),
            "7_102_9002_a.py": ("7", "102", "a.py"),
            "_103_9003_a.py": ("103", "103", "a.py"),
        },
        {"liwei_101_9001_a.py": ("liwei (101)", "101", "a.py"), "liwei_102_9002_a.py": ("liwei (102)", "102", "a.py")},
        {
            "Default group_assignsubmission_file/a.py": ("Default group", "", "a.py"),
            ". Sari_12_assignsubmission_file/a.py": (". Sari", "12", "a.py"),
        },
        {
            "hw2_ana_l_attempt_2026-03-02-11-30-00_a.py": ("ana_l", "ana_l", "a.py"),
            "hw2_ben_l_attempt_2026-03-02-11-30-00_a.py": ("ben_l", "ben_l", "a.py"),
        },
        {
            "ana.l.py": ("ana.l", "", "ana.l.py"),
            "ben.docx": ("ben", "", "ben.docx"),
            ".cai/a.py": (".cai", "", "a.py"),
            "4dan.ipynb.json": ("4dan", "", "4dan.ipynb.json"),
        },
    ],
    ids=lambda expected: next(iter(expected)),
)
@pytest.mark.parametrize("as_zip", [True, False])
def test_each_of_these_is_one_students(expected, as_zip):
    for name in expected:
        write(f"class/{name}", RIGHT)
    download = read(list(expected)) if as_zip else read_download(Path("class"), HEAD)
    assert rows(download) == {(label, id_): [file] for label, id_, file in expected.values()}
    assert (download.doubt, download.strays) == ("", [])


def test_canvas_keeps_together_the_files_of_a_group_and_of_a_student():
    names = ["tue_300_101_9001_a.py", "tue_300_101_9002_b.py", "ana_7_15_20_a.py", "ana_7_16_21_b.py"]
    assert rows(read(names)) == {("tue_300", "101"): ["a.py", "b.py"], ("ana", "7"): ["20_a.py", "21_b.py"]}


@pytest.mark.parametrize(
    "names", [LAB, ["lab_3_20270001_ana.py", "lab_3_20270002_ben.py"], [LAB[0], "ben.py", "cai.py"]]
)
def test_files_that_merely_look_like_canvass_get_a_row_each(names):
    download = read(names)
    assert sorted(rows(download).values()) == [[name] for name in sorted(names)]
    assert "ambiguous" in download.doubt
    assert "--platform canvas" in download.doubt


def test_the_platform_can_be_given():
    assert [(len(x.students), x.doubt) for x in (read(LAB, Platform.NONE), read(LAB, Platform.CANVAS))] == [
        (3, ""),
        (1, ""),
    ]
    with pytest.raises(FoldspecError, match="is --platform moodle right"):
        read(LAB, Platform.MOODLE)


def test_one_canvas_student_with_a_helper_is_one_row():
    assert rows(read({"ana_7_15_a.py": RIGHT, "ana_7_16_utils.py": ""})) == {("ana", "7"): ["a.py", "utils.py"]}


def test_code_that_was_added_to_a_download_gets_a_row():
    download = read(["ana_7_15_a.py", "ben_8_16_a.py", "cai by email.py", "notes.txt", ".vscode/settings.json"])
    assert ([x.label for x in download.students], download.strays) == (["ana", "ben", "cai by email"], ["notes.txt"])
    assert "--platform none" in download.doubt


def test_a_teachers_own_files_are_no_students():
    download = read(["ana.py", "ben.py", "README.md", "grades.csv"])
    assert (len(download.students), download.strays) == (2, ["README.md", "grades.csv"])


def test_a_folder_around_the_class_is_not_one_student():
    write("download/week 3/ana.py", RIGHT)
    write("download/week 3/ben.py", RIGHT)
    assert [x.label for x in read_download(Path("download"), HEAD).students] == ["ana", "ben"]


def test_nbgraders_one_student_is_not_their_assignment():
    write("submitted/ana/ps1/a.py", RIGHT)
    download = read_download(Path("submitted"), HEAD)
    assert (download.platform, rows(download)) == (Platform.NBGRADER, {("ana", ""): ["ps1/a.py"]})


@pytest.mark.parametrize("emails", [("", ""), ("a@example.org", "b@example.org")])
def test_gradescopes_namesakes_without_an_id_are_two_students(emails):
    entry = "submission_{}:\n  :submitters:\n  - :name: Li Wei\n    :sid: N/A\n    :email: {}\n"
    metadata = "".join(entry.format(*each) for each in enumerate(emails))
    found = rows(read({"submission_0/a.py": "", "submission_1/b.py": "", "submission_metadata.yml": metadata}))
    assert (sorted(found.values()), len({label for label, _ in found})) == ([["a.py"], ["b.py"]], 2)


def test_blackboard_gives_the_latest_attempt_and_the_receipts_name():
    first, last = "hw_1_2_ana_attempt_2026-03-02-11-30-00", "hw_1_2_ana_attempt_2026-03-10-09-00-00"
    files = {f"{first}_old.py": "", f"{last}_a.py": "", f"{last}_utils.py": "", f"{last}.txt": "Name: Ana Ünal (ana)"}
    download = read(files | {"hw_1_2_ben_attempt_2026-03-02-11-30-00.txt": ""})
    assert rows(download) == {("Ana Ünal", "ana"): ["a.py", "utils.py"], ("ben", "ben"): []}


@pytest.mark.parametrize("name", ["ben_8_16_a ({}).py", "ben_8_{}_a.py", "submission_{}/a.py", "{}.py"])
def test_a_name_of_5000_digits_is_one_row(name):
    download = read(["ana_7_15_a.py", name.format("9" * 5000)])
    assert sorted(bool(file.obstacle) for x in download.students for file in x.files) == [False, True]
    assert len(download.students) == 2
