"""Whether a student's file defines a function. By its text alone: it may not be Python as it stands, or be hostile."""

import json
import re
from typing import NamedTuple

# A notebook with more is searched as plain text, since parsing it takes many times its size in memory.
_MOST_PARSED_VALUES, _LONGEST_SIGNATURE = 500_000, 2**14
# A string that is never closed matches too, so that no text is gone through twice.
_COMMENT_OR_STRING = re.compile(
    rb"#[^\n]*+"
    rb'|"""(?:[^"\\]++|\\.?|"(?!""))*+(?:""")?'
    rb"|'''(?:[^'\\]++|\\.?|'(?!''))*+(?:''')?"
    rb'|"(?:[^"\\\n]++|\\.?)*+"?'
    rb"|'(?:[^'\\\n]++|\\.?)*+'?",
    re.DOTALL,
)
_END_OF_SIGNATURE = re.compile(rb":(?:(?:\s|\\n)*+(?P<unwritten>raise NotImplementedError)|[ \t]*+\n)")


class Definition(NamedTuple):
    """An `assigned` name may be a function too. In a `starter`, the last definition only raises."""

    defined: bool = False
    assigned: bool = False
    starter: bool = False


def definition_in(content: bytes, function: str, *, is_notebook: bool, closely: bool) -> Definition:
    """At any indentation, as marimo has it. Looking `closely` leaves out comments, text and outputs, and is slower."""
    name = re.escape(function.encode())
    if function.encode() not in content:
        return Definition()
    cells = None if not closely else _code_cells(content) if is_notebook else [content]
    code = content if cells is None else b"\n".join(map(_bare, cells))
    last = max((each.end() for each in re.finditer(rb"(?:def|class)[ \t]++%b[ \t]*+[(\[]" % name, code)), default=0)
    end = _END_OF_SIGNATURE.search(code, last, last + _LONGEST_SIGNATURE) if last else None
    assigned = re.search(rb"(?m)^[ \t]*+%b[ \t]*+=" % name, code)
    return Definition(bool(last), bool(assigned), bool(end and end["unwritten"]))


def _bare(source: bytes) -> bytes:
    return _COMMENT_OR_STRING.sub(b"", source.replace(b"\r", b"\n"))


def _code_cells(content: bytes) -> list[bytes] | None:
    if sum(map(content.count, b",[{")) > _MOST_PARSED_VALUES:
        return None
    try:
        return ["".join(x["source"]).encode() for x in json.loads(content)["cells"] if x["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
