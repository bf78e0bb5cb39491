"""The replies in one record of a batch API's output, or of a log of lm-evaluation-harness."""

from typing import Any

# The fields that hold the replies, which are not copied to each reply's record.
CONTAINERS = ("response", "result", "resps", "filtered_resps")
_TEXT_PARTS = ("text", "output_text")


def request_id(record: dict[str, Any]) -> object:
    """None unless it is a batch's record. Gemini has `key`, and the others `custom_id`."""
    return (
        None
        if record.keys().isdisjoint(("response", "result", "error"))
        else record.get("custom_id", record.get("key"))
    )


def has_failed(record: dict[str, Any]) -> bool:
    """Whether the request never got an answer from the model, as when it expired or met a rate limit."""
    match record:
        case {"response": {"status_code": int(status)}}:
            return status != 200
        case {"result": {"type": str(kind)}}:
            return kind != "succeeded"
    return bool(record.get("error"))


def replies_in(record: dict[str, Any]) -> list[str]:
    """Without the thoughts that an API gives apart. A reply that has nothing else is empty, and counts."""
    match record:
        # For each request of the document, its repeats.
        case {"resps": list(requests)}:
            return [text for each in requests if isinstance(each, list) for text in each if isinstance(text, str)]
        # OpenAI's chat completions and completions, and the APIs that copy them.
        case {"response": {"body": {"choices": list(choices)}}}:
            return [_text(each) for each in choices]
        # OpenAI's responses.
        case {"response": {"body": {"output": list(items)}}}:
            return [_text([each for each in items if isinstance(each, dict) and each.get("type") == "message"])]
        # Anthropic.
        case {"result": {"message": dict(message)}}:
            return [_text(message)]
        # Gemini.
        case {"response": {"candidates": list(candidates)}}:
            return [_text(each) for each in candidates]
    return []


def _text(part: object) -> str:
    match part:
        case str():
            return part
        case list():
            return "".join(map(_text, part))
        case {"thought": True}:
            return ""
        case {"message": inner} | {"content": inner} | {"parts": inner}:
            return _text(inner)
        case {"text": str(text), **others} if others.get("type", "text") in _TEXT_PARTS:
            return text
    return ""
