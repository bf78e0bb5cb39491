import gzip
import json
from pathlib import Path

import pytest

from foldspec import __version__
from foldspec.authoring import registry
from foldspec.grading.collecting import Collection
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, HEAD, STORED_SUITE, cli, mistaken, reference, write

TEXTS = [reference(HEAD), mistaken(HEAD, "always-sum")]
LINES = "".join(json.dumps({"task_id": HEAD, "solution": text}) + "\n" for text in TEXTS)


def collected(name, content):
    return list(Collection([write(name, content)], registry.spec(HEAD)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.jsonl.gz", gzip.compress(LINES.encode())),
        ("s.json", LINES),
        ("generations.json", json.dumps([TEXTS])),
        ("generations.json", "\ufeff\n" + json.dumps([[reference(BUCKETS)], TEXTS], indent=2)),
    ],
    ids=range(4),
)
def test_every_format_gives_the_same_samples(name, content):
    assert [sample.content.decode() for sample in collected(name, content)] == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("problems.jsonl", '{"task_id": "t", "prompt": "def f():"}', "holds no samples"),
        ("s.jsonl", "", "It is empty"),
        ("s.jsonl", "name,mark\nana,3", "holds no samples"),
        ("config.json", '{\n "model": "m"\n}', "holds no samples"),
        ("numbers.json", "[[1, 2]]", "holds no samples"),
        ("s.jsonl.gz", LINES, "Not a gzipped file"),
        ("s.jsonl.gz", gzip.compress(LINES.encode())[:-40], "cannot read"),
        ("s.parquet", "", "neither code nor samples"),
        ("class.zip", "", "add --students"),
    ],
    ids=range(9),
)
def test_what_is_not_samples_is_a_fault_of_usage(name, content, cause):
    with pytest.raises(FoldspecError, match=cause):
        collected(name, content)


def test_standard_input_gives_a_result_that_can_be_published():
    done = cli("grade", STORED_SUITE, "-", "--json", input=LINES)
    checksum = json.loads(Path(STORED_SUITE, "manifest.json").read_text())["sha256"]
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(each["suite_sha256"], each["foldspec_version"]) for each in found} == {(checksum, __version__)}
    rows = [line.split() for line in done.stderr.splitlines()]
    assert ["always-sum", "1"] in rows
    assert [HEAD, "2", "1", "0.5000"] in rows
