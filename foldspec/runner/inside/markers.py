"""A model's answer, without the thoughts before it and whatever follows its end-of-text token."""

import re

from foldspec.runner.inside.statements import NotLoaded

_TAGS = "think|thinking|thought|thoughts|seed:think|reasoning|scratchpad"
_OPENING = (
    rf"<(?:{_TAGS})>|\[THINK\]|\u25c1think\u25b7|<\|(?:START_THINKING|begin_of_thought)\|>"
    r"|<\|channel>thought|<\|channel\|>analysis"
)
_CLOSING = (
    rf"</(?:{_TAGS})>|\[/THINK\]|\u25c1/think\u25b7|<\|(?:END_THINKING|end_of_thought)\|>"
    r"|<channel\|>|<\|channel\|>final<\|message\|>"
)
# A tag in quotes is only talked about.
_THOUGHT_TAG = re.compile(
    rf"""(?im)(?<![`'"])([`'"])(?:{_CLOSING})\1|(?P<opening>^[ \t]*(?:{_OPENING}))|(?P<closing>{_CLOSING})"""
)
_AROUND_ANSWER = re.compile(r"(</?answer>|<\|(START_RESPONSE|END_RESPONSE|begin_of_solution|end_of_solution)\|>) *")

_TOKEN = (
    r"(?:<[|\uff5c](?:end[\w\u2581]*|im_end|eot_id|eom_id|EOT|eos|file_sep|fim_\w+|return)[|\uff5c]>"
    r"|</s>|<eos>|<end_of_turn>|<turn\|>|<file_sep>|<EOT>)"
)
# Comments, strings, inline code, and a sequence from its first token to its last.
_QUOTED = rf"""#.*|\"{{3}}(?s:.*?)\"{{3}}|"[^"\n]*"|(?<!\w\w)'[^'\n]*'|`[^`\n]+`|<(?:cls|bos|s)>.{{0,999}}?{_TOKEN}"""
_QUOTED_OR_TOKEN = re.compile(rf"{_QUOTED}|(?P<token>{_TOKEN})")
_AS_A_WORD = re.compile(rf"(?<=[ (\[/*]){_TOKEN}|{_TOKEN}(?:[,.:;)/]| [a-z(])")
_LAST_LINE_OF_CODE = re.compile(r"[ \t]+(return\b|[)\]}])")


def answer_in(reply: str) -> str:
    answer = _AROUND_ANSWER.sub("\n", _without_thoughts(reply))
    # One space is a part of the first token, and no indent.
    return _up_to_end_of_text(re.sub(r"\A (?=\S)", "", answer))


def _without_thoughts(reply: str) -> str:
    """The opening tag may have been a part of the prompt."""
    kept, start, opened = "", 0, None
    for tag in _THOUGHT_TAG.finditer(reply):
        if tag["opening"]:
            opened = tag.start() if opened is None else opened
        elif tag["closing"]:
            kept = "" if opened is None else kept + reply[start:opened]
            start, opened = tag.end(), None
    if opened is not None and not (kept + reply[start:opened]).strip():
        raise NotLoaded("The reply ends within its thoughts, and holds no answer.")
    return kept + reply[start:opened]


def _up_to_end_of_text(reply: str) -> str:
    """<eos> is also a token of protein models, so one that the reply only talks about ends nothing."""
    first_return = reply.find("return")
    for found in _QUOTED_OR_TOKEN.finditer(reply):
        if found["token"] and 0 <= first_return < found.start():
            ends_code = _LAST_LINE_OF_CODE.match(reply, reply.rfind("\n", 0, found.start()) + 1)
            if ends_code or not _AS_A_WORD.match(reply, found.start()):
                return reply[: found.start()]
    return re.sub(rf"{_TOKEN}\s*\Z", "", reply)
