import gzip
import json
from pathlib import Path

import pytest

from foldspec import __version__
from foldspec.authoring import registry
from foldspec.grading.collecting import Collection
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, HEAD, SUITE, cli, mistaken, reference, write

TEXTS = [reference(HEAD), mistaken(HEAD, "always-sum")]
LINES = "".join(json.dumps({"task_id": HEAD, "solution": text}) + "\n" for text in TEXTS)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def openai(name, body):
    return {"id": "batch_req_1", "custom_id": name, "response": {"status_code": 200, "body": body}, "error": None}


def chat(name, *texts):
    messages = [{"role": "assistant", "content": text, "reasoning_content": "Hm."} for text in texts]
    return openai(name, {"choices": [{"index": n, "message": each} for n, each in enumerate(messages)]})


def responses(text):
    thoughts = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}
    return openai("r", {"output": [thoughts, {"type": "message", "content": [{"type": "output_text", "text": text}]}]})


def anthropic(text):
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
    return {"custom_id": "r", "result": {"type": "succeeded", "message": {"type": "message", "content": content}}}


def gemini(text):
    parts = [{"text": "Hm.", "thought": True}, {"text": text}]
    return {"key": "r", "response": {"candidates": [{"content": {"role": "model", "parts": parts}}]}}


def logged(number, prompt, texts, name="none"):
    return {"doc_id": number, "doc": {"prompt": prompt}, "resps": [texts], "filtered_resps": ["x"], "filter": name}


def collected(name, content):
    return list(Collection([write(name, content)], registry.spec(HEAD)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.jsonl.gz", gzip.compress(LINES.encode())),
        ("s.json", LINES),
        ("generations.json", json.dumps([TEXTS])),
        ("generations.json", "\ufeff\n" + json.dumps([[reference(BUCKETS)], TEXTS], indent=2)),
        ("batch.jsonl", lines(chat("request-1", *TEXTS))),
        ("batch.jsonl", lines(*(chat(f"request-{n}", text) for n, text in enumerate(TEXTS)))),
        ("batch.jsonl", lines(openai("r", {"choices": [{"text": text} for text in TEXTS]}))),
        *(("batch.jsonl", lines(*map(form, TEXTS))) for form in (responses, anthropic, gemini)),
        ("samples_t.jsonl", lines(*(logged(0, "Write it.", TEXTS, name) for name in ("strict", "loose")))),
    ],
    ids=range(11),
)
def test_every_format_gives_the_same_samples(name, content):
    samples = collected(name, content)
    assert [sample.content.decode() for sample in samples] == TEXTS
    assert (len({x.name for x in samples}), len({x.extra["task_id"] for x in samples})) == (2, 1)


BODY = TEXTS[0].split(") -> Tensors:\n")[1]
OTHER, OTHER_BODY, REFUSAL = "def add(a, b):\n    return a + b", "    return a + b", "I cannot."


@pytest.mark.parametrize(
    ("ours", "others"),
    [
        ({HEAD: [REFUSAL]}, {"softmax": [OTHER, REFUSAL], "HumanEval/0": [REFUSAL], f"fused_{HEAD}": [BODY]}),
        ({f"{HEAD}_1": [REFUSAL], f"run/{HEAD}-2": [OTHER]}, {"add_1": [OTHER]}),
        ({"t/1": [REFUSAL, OTHER, TEXTS[0]]}, {"t/0": [REFUSAL, OTHER], "t/2": [OTHER_BODY]}),
        ({"t/1": [OTHER_BODY, BODY]}, {"t/0": [OTHER_BODY]}),
        ({"1": [TEXTS[0]], "2": [REFUSAL], "3": [TEXTS[0].replace(HEAD, "misnamed")]}, {"4": [OTHER]}),
        ({"t/1": [TEXTS[0]]}, {"add": [f"{OTHER}\n{TEXTS[0]}"]}),
        ({"t/0": [OTHER_BODY], "t/1": [REFUSAL]}, {}),
        ({}, {BUCKETS: [REFUSAL]}),
    ],
    ids=["named", "numbered", "defined", "bodies", "one-each", "as-a-helper", "all-bad", "built-in"],
)
def test_other_tasks_are_skipped_and_no_bad_sample_of_ours(ours, others):
    for tasks in (ours | others, others | ours):
        records = [{"task_id": task, "completion": text} for task, texts in tasks.items() for text in texts]
        collection = Collection([write("s.jsonl", lines(*records))], registry.spec(HEAD))
        found = sorted((sample.extra["task_id"], sample.content.decode()) for sample in collection)
        assert found == sorted((task, text) for task, texts in ours.items() for text in texts)
        assert collection.skipped == sum(map(len, others.values()))


def test_a_logs_prompt_tells_its_task():
    log = lines(logged(0, "def add(a, b):", [OTHER_BODY]), logged(1, f"import torch\ndef {HEAD}(x):", [OTHER_BODY]))
    assert [sample.extra["task_id"] for sample in collected("s.jsonl", log)] == [1]


FAILED = [
    {"custom_id": "a", "response": None, "error": {"code": "batch_expired"}},
    {"custom_id": "b", "response": {"status_code": 429, "body": {"error": {}}}, "error": None},
    {"custom_id": "c", "result": {"type": "errored", "error": {}}},
    {"key": "d", "error": {"code": 13}},
]


def test_a_request_that_failed_is_no_sample_but_an_empty_reply_is():
    collection = Collection([write("s.jsonl", lines(*FAILED, chat("e", None, TEXTS[0])))], registry.spec(HEAD))
    assert [sample.content.decode() for sample in collection] == ["", TEXTS[0]]
    assert collection.omissions() == ["requests of the batch left out because they failed: 4"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    ("name", "text"), [("s.jsonl", LINES), ("s.jsonl", f"\n{LINES}"), ("s.json", '[["a"]]')], ids=range(3)
)
def test_utf_16_is_refused_whole(name, text, encoding):
    with pytest.raises(FoldspecError, match="It may be UTF-16"):
        collected(name, text.encode(encoding))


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
        ("errors.jsonl", lines(*FAILED), "each request of the batch has failed"),
        ("requests.jsonl", lines({"custom_id": "a", "method": "POST", "body": {}}), "holds no samples"),
        ("choices.jsonl", lines(logged(0, "Which?", [["-1.5", "False"]])), "holds no samples"),
        ("s.parquet", "", "neither code nor samples"),
        ("class.zip", "", "add --students"),
    ],
    ids=range(12),
)
def test_what_is_not_samples_is_a_fault_of_usage(name, content, cause):
    with pytest.raises(FoldspecError, match=cause):
        collected(name, content)


@pytest.mark.slow
def test_standard_input_gives_a_result_that_can_be_published():
    done = cli("grade", SUITE, "-", "--json", input=LINES)
    checksum = json.loads(Path(SUITE, "manifest.json").read_text())["sha256"]
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(each["suite_sha256"], each["foldspec_version"]) for each in found} == {(checksum, __version__)}
    rows = [line.split() for line in done.stderr.splitlines()]
    assert ["always-sum", "1"] in rows
    assert [HEAD, "2", "1", "0.5000"] in rows
