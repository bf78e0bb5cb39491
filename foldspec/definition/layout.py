"""Moving or renaming the keys of an exercise's dicts, for a site whose keys differ from ours."""

import re
from collections.abc import Iterable
from dataclasses import replace

from foldspec.definition.signature import Signature
from foldspec.definition.validity import suggestion
from foldspec.support.errors import FoldspecError

_FORMS = "Write labels=activations to move a key, labels=targets to rename it, or labels=activations.targets for both."


def laid_out(signature: Signature, moves: Iterable[str]) -> Signature:
    """Each text holds one or more moves, with commas or spaces between."""
    fields, moved = dict(signature.input), set[str]()
    for move in (each for text in moves for each in re.findall(r"[^,\s]+", re.sub(r"\s*=\s*", "=", text))):
        name, _, target = move.partition("=")
        if not signature.dicts:
            raise FoldspecError(f"layout: {signature.name} takes no dict")
        if not re.fullmatch(r"[\w.-]+", target):
            raise FoldspecError(f"layout: cannot read {move!r}. {_FORMS}")
        if name not in signature.places or signature.places[name][0] in signature.lists:
            raise FoldspecError(f"layout: no dict holds {name}. {suggestion(name, signature.places)}")
        if name in moved:
            raise FoldspecError(f"layout: {name} is given twice")
        moved.add(name)
        group, dot, key = target.partition(".")
        if group in signature.dicts:
            fields[name] = replace(fields[name], group=group, key=key or fields[name].key)
        elif dot or suggestion(group, signature.dicts, cutoff=0.85).startswith("Did"):
            own = f"To rename it, write {name}={fields[name].group}.{target}."
            raise FoldspecError(f"layout: {group} is no dict. {suggestion(group, signature.dicts)} {own}")
        else:
            fields[name] = replace(fields[name], key=target)
    labels = [field.label for field in fields.values()]
    if shared := [label for label in labels if labels.count(label) > 1]:
        raise FoldspecError(f"layout: two inputs would be {shared[0]}")
    return replace(signature, inputs=tuple(fields.values())) if moved else signature
