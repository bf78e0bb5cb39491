"""After a KeyError: the layout of the dicts that the solution seems to expect."""

import difflib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import torch


def expected_moves(
    call: Callable[[dict[str, Any]], Any], arguments: dict[str, Any], places: Mapping[str, Any]
) -> list[str]:
    """As for --layout. The call is made again with dicts that hand over whichever input a key seems to mean."""
    moves: dict[str, str] = {}
    names = {key: name for name, (_, key) in places.items()} | {name: name for name in places}

    class Lenient(dict[str, torch.Tensor]):
        def __init__(self, group: str) -> None:
            super().__init__(arguments[group])
            self.group = group

        def __missing__(self, key: str) -> Any:
            inside = [each for each, name in names.items() if places[name][0] == self.group and name not in moves]
            close = [key] if key in names else difflib.get_close_matches(key, inside, 1, 0.5)
            name = names[close[0] if close else key]
            moves[name] = self.group if key == places[name][1] else f"{self.group}.{key}"
            return arguments[places[name][0]][places[name][1]]

    with suppress(Exception):
        call(arguments | {group: Lenient(group) for group, each in arguments.items() if isinstance(each, dict)})
        return [f"{name}={target}" for name, target in moves.items()]
    # A move within one dict is only a guess, which the call has not borne out.
    return [f"{name}={target}" for name, target in moves.items() if "." not in target]
