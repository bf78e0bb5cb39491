"""The code in a model's reply: inside fences amid prose, or trailing off into other text."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from foldspec.runner.inside.markers import answer_in
from foldspec.runner.inside.statements import NotLoaded, syntax_error_in
from foldspec.support.names import names_bound_by

_FENCE = re.compile(r"(?m)^\s*(```|~~~)")
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_STUB = re.compile(r"(?s)pass|\.\.\.|raise .*|['\"].*")
_IF_IT_RUNS = "try: {}\nexcept Exception: pass"


@cache
def markdown() -> Any:
    """Called before a process is confined, since the package is then out of reach."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt()
    parser.parse("")
    return parser


def code_in(reply: str, prompt: str, wanted: Collection[str]) -> str:
    """A whole source. `prompt` is the imports, and the function up to its body, which the reply may continue."""
    reply = reply.replace("\r\n", "\n")
    if _is_whole(reply, wanted) or _is_whole(reply := answer_in(reply), wanted):
        return reply
    before_a_fence, again = _FENCE.split(reply)[0], re.compile(rf"(?m)^(?:def|class) (?:{'|'.join(wanted)})\b")
    continued = (
        _up_to_prose(prompt + again.split(before_a_fence)[0]) if re.match(r"\s*\n[ \t]|[ \t]", f"\n{reply}") else ""
    )
    if _returns(continued, wanted):
        return continued
    blocks = [_up_to_prose(textwrap.dedent(each)) for each in _blocks(reply)]
    defining = [place for place, block in enumerate(blocks) if _defines(block, wanted)]
    if defining:
        last = ([place for place in defining if _returns(blocks[place], wanted)] or defining)[-1]
        others = (block for place, block in enumerate(blocks) if place not in defining)
        return _joined([*others], blocks[last])
    start = re.search(
        r"(?m)^(import \w+[.\w]*( as \w+)?(,|\s*(#.*)?$)|from [\w.]+ import |def \w+\(|class \w+[(:]|@\w)", reply
    )
    if start and _defines(bare := _up_to_prose(_FENCE.split(reply[start.start() :])[0]), wanted):
        return bare
    bodies = (
        _up_to_prose(prompt + body)
        for each in (*_blocks(reply), before_a_fence)
        # A harness that strips the text leaves the first line without its indent.
        for body in (textwrap.indent(textwrap.dedent(each), "    "), f"    {each.lstrip()}")
    )
    # Failing all else, whatever shows best why it does not load.
    broken = [
        each
        for each in (*_blocks(reply), reply)
        if any(f"{word} {name}" in each for name in wanted for word in ("def", "class"))
    ]
    if not broken and not re.search(r"(?m)^\s*return\b|^[ \t]+\S", reply):
        raise NotLoaded(f"The reply holds no code for {' or '.join(wanted)}.")
    return next((body for body in bodies if not broken and _returns(body, wanted)), (*broken, prompt + reply)[0])


def _is_whole(reply: str, wanted: Collection[str]) -> bool:
    return not syntax_error_in(reply) and _defines(reply, wanted) and not reply.lstrip("\n").startswith((" ", "\t"))


def _blocks(reply: str) -> Iterator[str]:
    # A fence may open at the end of a sentence, or close at the end of a line of code.
    reply = re.sub(r"(?m)(?<=[^`\s]) ?(```\w*)[ \t]*$", r"\n\1", reply)
    for token in markdown().parse(reply):
        if (token.type == "fence" and token.info.strip().lower().startswith(("py", "ipython"))) or (
            token.type == "fence" and not token.info.strip()
        ):
            yield token.content


def _joined(others: list[str], main: str) -> str:
    """Of the other blocks, which may be examples of its use, only the definitions and constants.

    What looks like a constant may be a line that is quoted from the function, and cannot run by itself.
    """

    def is_kept(statement: ast.stmt) -> bool:
        is_constant = isinstance(statement, ast.Assign | ast.AnnAssign) and all(
            x.isupper() for x in names_bound_by(statement)
        )
        is_plain = isinstance(statement, ast.Assign) and not any(isinstance(x, ast.Call) for x in ast.walk(statement))
        return isinstance(statement, _DEFINITIONS) or is_constant or is_plain

    kept = (each for block in others for each in ast.parse(block).body if is_kept(each))
    texts = (ast.unparse(x) if isinstance(x, _DEFINITIONS) else _IF_IT_RUNS.format(ast.unparse(x)) for x in kept)
    return "\n".join([*texts, main])


def _up_to_prose(source: str) -> str:
    """Without what follows the last whole statement at the top. An error inside a function is no prose."""
    lines = source.splitlines(keepends=True)
    starts = [number for number, line in enumerate(lines) if line[:1].strip() and line[0] not in ")]}"]
    # Nothing runs after a function's last return, so what stands there may go too.
    returns = [number for number, line in enumerate(lines) if line.startswith("    return")]
    starts += range(returns[-1] + 1, len(lines)) if returns else ()
    ends = [len(lines), *sorted(starts, reverse=True)[:200]]
    return next((text for end in ends if not syntax_error_in(text := "".join(lines[:end]))), "")


def _defines(source: str, wanted: Collection[str]) -> bool:
    return not names_bound_by(ast.parse(source)).isdisjoint(wanted)


def _returns(source: str, wanted: Collection[str]) -> bool:
    """Whether the function is more than a stub."""
    found = [x for x in ast.parse(source).body if isinstance(x, ast.FunctionDef | ast.ClassDef) and x.name in wanted]
    if any(isinstance(node, ast.Return) for each in found for node in ast.walk(each)):
        return True
    # One that works in place has nothing to return.
    in_place = (x for x in found if isinstance(x, ast.FunctionDef) and ast.unparse(x.returns or x.args) == "None")
    return any(not _STUB.fullmatch(ast.unparse(each.body[-1])) for each in in_place)
