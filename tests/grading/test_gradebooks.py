from pathlib import Path

import pytest
from typer.testing import CliRunner

from foldspec.commands import results
from foldspec.commands.main import app
from foldspec.grading.classes.gradebooks import read_gradebook
from foldspec.grading.classes.matching import Matching
from foldspec.grading.classes.platforms import Download
from foldspec.grading.classes.students import Platform, Student, told_apart
from foldspec.support.errors import FoldspecError
from helpers import write

# Each {} is a cell that may get a mark.
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (31),Head (32),Current Score (2027)
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,20.00,(read only)
"Ünal, Ana",101,0027,ana@example.org,A,4.00,{},80.00
"Wrong, Ben",102,101,ben,A,,{},
"Absent, Cai",103,0029,cai,A,5.00,{},100.00
"""
MOODLE = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum Grade","Grade can be changed","Online text"
"Participant 101","Ana Ünal",ana@example.org,Submitted,{},20.00,Yes,"=1+1, ""so""
Participant 102"
"Participant 102","Ben Wrong",ben,Submitted,{},20.00,Yes,
"Participant 103","Cai Absent",cai,"No submission",{},20.00,Yes,
"""
GERMAN_GROUPS = """\
ID,"Vollständiger Name",Status,Gruppe,Bewertung,Bestwertung,"Bewertung kann geändert werden"
Teilnehmer/in5,Ana,Abgegeben,"Di_1: A&B",{},"20,00",Ja
Teilnehmer/in6,Ben,Abgegeben,"Di_1: A&B",{},"20,00",Ja
Teilnehmer/in7,Cai,Abgegeben,Standardgruppe,{},"20,00",Ja
"""
BLANK, MARKS = ("", "", ""), ("20.00", "6.67", "")
PAIR = [Student("Ana", "101"), Student("Ben", "102")]
SHEETS = pytest.mark.parametrize(
    ("sheet", "platform"), [(CANVAS, Platform.CANVAS), (MOODLE, Platform.MOODLE)], ids=["Canvas", "Moodle"]
)


def filled(content, platform, students=PAIR, scores=(1, 1 / 3), column="head", out_of=None):
    is_canvas = "Points Possible" in str(content)
    gradebook = read_gradebook(write("sheet.csv", content), column if is_canvas else None)
    return Matching(gradebook, Download(platform, told_apart(students), []), out_of).filled(scores)


@SHEETS
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", ";").encode("cp1252"),
        lambda text: text.replace(",", "\t").encode(),
        lambda text: f"\n{text}\n,,,\n".encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("=1+1", "x" * 200_000).encode(),
    ],
)
def test_only_the_marks_change(sheet, platform, saved):
    result = filled(saved(sheet.format(*BLANK)), platform)
    assert result.content == saved(sheet.format(*MARKS))
    assert [name[:3] for names in result.remarks.values() for name in names] in (["Abs"], ["Cai"])


@SHEETS
def test_marks_are_scaled(sheet, platform):
    assert filled(sheet.format(*BLANK), platform, out_of=6).content.decode() == sheet.format("6.00", "2.00", "")


@SHEETS
def test_an_open_mark_is_left_and_a_replaced_one_is_told(sheet, platform):
    result = filled(sheet.format("3", "4", "5"), platform, [*PAIR, Student("Dan", "9")], [0, None, 1])
    assert result.content.decode() == sheet.format("0.00", "4", "5")
    replaced, undecided, unknown, _ = result.remarks.values()
    assert (replaced[0].endswith("(3 by 0.00)"), "Ben" in undecided[0], unknown) == (True, True, ["Dan"])


@SHEETS
def test_other_downloads_go_by_logins_and_never_by_the_platforms_own_ids(sheet, platform):
    students = [Student(x, x, logins=(x,)) for x in ("103", "ANA@example.org", "ben")]
    result = filled(sheet.format(*BLANK), Platform.GRADESCOPE, students, [1, 1, 1 / 3])
    assert result.content.decode() == sheet.format(*MARKS)


def test_two_submissions_do_not_share_a_row():
    students = [Student(x, logins=(x,)) for x in ("0027", "ana@example.org", "ben")]
    result = filled(CANVAS.format(*BLANK), Platform.NONE, students, [1, 0, 1])
    assert result.content.decode() == CANVAS.format("", "20.00", "")


def test_excused_and_locked_students_keep_their_cells():
    assert filled(CANVAS.format("EX", "N/A", ""), Platform.CANVAS).content.decode() == CANVAS.format("EX", "N/A", "")
    locked = MOODLE.replace("Yes", "No", 1)
    assert filled(locked.format(*BLANK), Platform.MOODLE).content.decode() == locked.format("", "6.67", "")


def test_a_moodle_group_goes_by_its_name_in_any_language():
    groups = [Student("Di 1 Aamp;B", "7"), Student("Standardgruppe")]
    result = filled(GERMAN_GROUPS.format(*BLANK), Platform.MOODLE, groups)
    assert result.content.decode() == GERMAN_GROUPS.format('"20,00"', '"20,00"', '"6,67"')


def test_older_moodle_gives_each_member_of_a_group_a_folder():
    sheet, members = GERMAN_GROUPS.replace("Gruppe", "Group"), [Student("Di 1 AB-Ben", "6"), Student("Gone", "7")]
    assert filled(sheet.format(*BLANK), Platform.MOODLE, members).content.decode() == sheet.format("", '"20,00"', "")


def test_a_lone_assignment_needs_no_column_and_a_short_row_is_made_longer():
    sheet = 'LastName,FirstName,ID,Section,Head (32)\nPoints Possible,,,,"1,000.00"\nÜnal,Ana,101.0{}\n'
    assert filled(sheet.format(""), Platform.CANVAS, column=None).content.decode() == sheet.format(",,1000.00")


@pytest.mark.parametrize(
    ("content", "platform", "options", "cause"),
    [
        (CANVAS, "canvas", {"column": None}, r"several assignments.*\nQuiz \(31\)\nHead \(32\)$"),
        (CANVAS, "canvas", {"column": "2027"}, "no assignment called 2027"),
        (CANVAS.replace("20.00", "0.00"), "canvas", {}, "pass --out-of"),
        (CANVAS, "canvas", {"students": [Student("anon_aB3dE", "anon_aB3dE")]}, "anonymous"),
        (CANVAS, "moodle", {}, "mean nothing to Canvas"),
        (CANVAS.replace('"Absent, Cai"', "Absent, Cai"), "canvas", {}, "line 6 has more cells"),
        (CANVAS.replace('Cai"', "Cai"), "canvas", {}, "line 6 has a misplaced quote"),
        (MOODLE, "moodle", {"out_of": 100}, "Moodle skips"),
        (MOODLE, "moodle", {"students": [Student("Dan", "9")]}, "same course and assignment"),
        (MOODLE.replace("Maximum Grade", "Scale"), "moodle", {}, "on a scale"),
        (MOODLE.encode("utf-16"), "moodle", {}, "Save it as CSV UTF-8"),
        ("First name,Last name,ID number,Assignment: Head (Real)\nAna,Ünal,101,-", "moodle", {}, "is neither"),
        ("\n", "moodle", {}, "is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_sheet_that_cannot_take_the_marks_is_refused(content, platform, options, cause):
    with pytest.raises(FoldspecError, match=cause):
        filled(content, Platform(platform), **options)


def test_the_original_is_never_replaced():
    original = write("marks/gradebook.csv", MOODLE)
    with pytest.raises(FoldspecError, match="would be replaced"):
        results.class_folder(Path("marks"), [original], force=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--gradebook a.csv", "needs --students"),
        ("--platform Canvas", "needs --students"),
        ("--students --out-of 10", "need --gradebook"),
        ("--students --gradebook a.csv --out-of nan", "more than 0"),
    ],
)
def test_an_option_is_not_ignored(options, cause):
    with pytest.raises(FoldspecError, match=cause):
        CliRunner().invoke(app, ["grade", "suite", "class.zip", *options.split()], catch_exceptions=False)
