"""Right code is found in a reply, and wrong or broken code is not made right."""

from dataclasses import replace

import pytest

from foldspec.authoring import registry
from foldspec.reporting.starter import preamble, starter
from foldspec.runner.submission import from_source
from helpers import HEAD, mistaken, reference

SPEC = registry.spec(HEAD)
RIGHT, WRONG = reference(HEAD), mistaken(HEAD, "always-sum")
BODY = RIGHT.split(") -> Tensors:\n")[1].replace("math.sqrt(2)", "2**0.5")
FUNCTION = RIGHT[RIGHT.index("def ") :]
REPLIES = {
    "fenced": (f"Here's my solution:\n\n```python\n{RIGHT}```\n\nIt's tested.", "pass"),
    "crlf-and-no-language": (f"Sure.\n```\n{RIGHT}```".replace("\n", "\r\n"), "pass"),
    "never-closed": (f"Code: ```python\n{RIGHT}", "pass"),
    "in-a-list": ("1. Write this:\n\n   ```py\n" + "".join(f"   {x}\n" for x in RIGHT.splitlines()) + "   ```", "pass"),
    "several-blocks": (
        f"```bash\npip install torch\n```\n```python\nimport math\nTensors = dict\n```\n```python\n{FUNCTION}```\n"
        f"Use it:\n```python\nout = {HEAD}(**batch)\n```",
        "pass",
    ),
    "starter-quoted-after": (f"```python\n{RIGHT}```\nIt fills in:\n```python\n{starter(SPEC)}```", "pass"),
    "thoughts": (f"<think>\n```python\n{WRONG}```\n</think>\n{RIGHT}", "pass"),
    "bare-amid-prose": (f"This should do it, I think:\n\n{RIGHT}\nNote that it doesn't clone E.", "pass"),
    "whole-and-token": (f"{RIGHT}<|endoftext|>import os", "pass"),
    "body-and-fence": (f"{BODY}```\n\nThe function first", "pass"),
    "body-and-token": (f"{BODY.rstrip()}</s>", "pass"),
    "body-and-half-a-test": (f"{BODY}\n\nprint({HEAD}())\ndef test_it():\n    x = torch.ones(", "pass"),
    "body-and-half-a-sentence": (f"{BODY}    This computes the", "pass"),
    "body-in-a-fence": (f"The body:\n```python\n{BODY}```", "pass"),
    "quoted-lines": (f"```python\nz = hidden @ W\n```\n```python\n{RIGHT}```\n```python\nV = E.shape[0]\n```", "pass"),
    "stripped-body": (BODY.strip(), "pass"),
    "channels": (f"<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>```python\n{RIGHT}```", "pass"),
    "exits": (f"```python\n{RIGHT}\nraise SystemExit\n```", "pass"),
    "corrected-wrongly": (f"```python\n{RIGHT}```\nOn second thoughts:\n```python\n{WRONG}```", "fail"),
    "cut-short": (f"```python\n{RIGHT[:-30]}", "invalid"),
    "refusal": ("I can't help with that.", "invalid"),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_is_judged_by_its_code(marker, name):
    text, verdict = REPLIES[name]
    report = marker.grade(replace(from_source(name, text), form="reply", prompt=preamble(SPEC)))
    assert report.verdict == verdict, report
