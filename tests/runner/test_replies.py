"""Right code is found in a reply, and wrong or broken code is not made right."""

from dataclasses import replace

import pytest

from foldspec.authoring import registry
from foldspec.reporting.starter import preamble, starter
from foldspec.runner.inside.replies import code_in
from foldspec.runner.inside.statements import NotLoaded
from foldspec.runner.submission import from_source
from helpers import HEAD, mistaken, reference

SPEC = registry.spec(HEAD)
RIGHT, WRONG = reference(HEAD), mistaken(HEAD, "always-sum")
BODY = RIGHT.split(") -> Tensors:\n")[1].replace("math.sqrt(2)", "2**0.5")
FUNCTION = RIGHT[RIGHT.index("def ") :]
MENTIONS = RIGHT.replace("    u = u +", "    # This may return <eos>, or x</s>\n    u = u +")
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
    "token-in-a-comment": (f"```python\n{MENTIONS}```<eos>", "pass"),
    "unfenced-after-thoughts": (f"[THINK]```python\n{WRONG}```[/THINK]{RIGHT}</s>", "pass"),
    "corrected-wrongly": (f"```python\n{RIGHT}```\nOn second thoughts:\n```python\n{WRONG}```", "fail"),
    "cut-short": (f"```python\n{RIGHT[:-30]}", "invalid"),
    "refusal": ("I can't help with that.", "invalid"),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_is_judged_by_its_code(marker, name):
    text, verdict = REPLIES[name]
    report = marker.grade(replace(from_source(name, text), form="reply", prompt=preamble(SPEC)))
    assert report.verdict == verdict, report


DRAFT, ANSWER = "def f(x):\n    return 1\n", "def f(x):\n    if x:\n        return 0\n    y = 2\n    return y\n"


def result_of(reply):
    names = {}
    exec(code_in(reply, 'def f(x):\n    """Doc."""\n', ["f"]), names)
    return names["f"](0)


@pytest.mark.parametrize("token", ["<eos>", "</s>", "<|endoftext|>"])
@pytest.mark.parametrize(
    "reply",
    [
        f"The last token is TOKEN\n```python\n{ANSWER}```",
        f"```\n<cls>\nM\nTOKEN\n```\n{ANSWER}",
        *(
            f"```python\n{DRAFT}```\n{prose}\n```python\n{ANSWER}```"
            for prose in (
                "But TOKEN counts too.",
                "It's wrong for TOKEN",
                "TOKEN is a target too.",
                "Mind `TOKEN`",
                "Mind **TOKEN**",
                "Take <cls>MKTOKEN",
                "Mind <pad>/TOKEN",
            )
        ),
        *(
            "Here:\n" + ANSWER.replace("    y = 2", f"    {line}\n    y = 2")
            for line in ("# up toTOKEN", "z = 'aTOKEN'", 'z = "TOKEN"', '"""\nTOKEN\n"""')
        ),
        f"{ANSWER.rstrip()}TOKEN",
        f"{ANSWER.rstrip()} TOKEN and so on",
        f"{ANSWER.rstrip()}TOKENTOKEN\n{DRAFT}",
        f"{ANSWER}TOKEN{DRAFT}",
        f"```python\n{ANSWER}```TOKEN",
        f"```python\n{ANSWER}```\nThat's all.TOKEN\n```python\n{DRAFT}```",
        f" {ANSWER}TOKEN",
        "f = lambda x: 2TOKEN",
    ],
    ids=range(21),
)
def test_a_token_ends_a_reply_unless_it_is_talked_about(reply, token):
    assert result_of(reply.replace("TOKEN", token)) == 2


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<think>", "</think>"),
        ("<thinking>", "</thinking>"),
        ("<thought>", "</thought>"),
        ("<reasoning>", "</reasoning><answer>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>\n\n<|begin_of_solution|>"),
        ("<|channel>thought", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_a_draft_in_the_thoughts_is_never_graded(opening, closing):
    thoughts = f"Perhaps:\n```python\n{DRAFT}```\nNo, it's 2."
    for before in (opening, ""):
        for answer in (ANSWER, f" {ANSWER}", "\n    return 2", f"\nWithout `</think>`:\n{ANSWER}"):
            assert result_of(f"{before}{thoughts}{closing}{answer}") == 2
    assert result_of(f"Let me see.\n{opening}{thoughts}{closing}{ANSWER}") == 2
    assert result_of(f"{ANSWER}\n{opening}{thoughts}{closing}") == 2
    with pytest.raises(NotLoaded, match="ends within its thoughts"):
        result_of(f"{opening}{thoughts}")
    with pytest.raises(NotLoaded, match="holds no code"):
        result_of(f"{opening}{thoughts}{closing}I give up.")
