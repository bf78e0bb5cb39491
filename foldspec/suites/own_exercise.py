"""An exercise as the data in its suite's manifest."""

from collections.abc import Mapping
from typing import Any

from foldspec.definition.general import with_real_sizes
from foldspec.definition.mistake import Mistake
from foldspec.definition.signature import Signature, with_tuples
from foldspec.definition.spec import About, Clause, Spec


def stored_spec(own: Mapping[str, Any]) -> Spec:
    """It holds no code: a suite's cases are valid already, and carry their regions."""
    about = About(**with_tuples(own.get("about", {})))
    # An older suite lacks the clause real-sizes.
    clauses = with_real_sizes([Clause(**each) for each in with_tuples(own["clauses"])])
    return Spec(
        Signature.from_json(own["signature"]), own["statement"], tuple(own["valid_inputs"]), clauses, about=about
    )


def stored_mistakes(own: Mapping[str, Any]) -> dict[str, Mistake]:
    return {each["id"]: Mistake(**each) for each in own["catalogue"]}
