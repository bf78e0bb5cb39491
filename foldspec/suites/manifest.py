"""The manifest's schema, from which docs/suite.schema.json is generated."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from foldspec.definition.case import Autograd, Company
from foldspec.definition.mistake import Mistake
from foldspec.definition.signature import Signature
from foldspec.definition.spec import About, Clause


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Repeat(_Strict):
    """The stored values repeat in row-major order to fill `core`, which is then broadcast to `shape`."""

    core: list[int]
    shape: list[int]


class StoredRegion(_Strict):
    """The elements of a result that a clause governs: all, or those that the tensor NAME/region/POSITION marks."""

    clause: str
    result: str
    reason: str
    if_zero: str | None


class CaseEntry(_Strict):
    """One call. Its tensors are stored under NAME/input/, NAME/expected/ and so on."""

    name: str
    public: bool
    dtype: Literal["float64", "float32", "tf32", "bfloat16", "float16"]
    options: dict[str, Any] = Field(description="The options that are passed; the rest are left out.")
    layouts: dict[str, str] = Field(description="The non-contiguous inputs and cotangents.")
    frozen: list[str] = Field(description="The float inputs that need no gradient.")
    aliases: dict[str, str] = Field(description="Inputs for which another input's very tensor is passed.")
    autograd: Autograd
    company: Company
    other_options: dict[str, Any] = Field(description="Those that differ in the other call.")
    repeats: dict[str, Repeat] = Field(description="By PART/NAME, the tensors of which one period is stored.")
    sketches: dict[str, bool] = Field(description="The results stored as sketches, and whether each is exact.")
    drawn: bool = Field(description="Whether all of the case was drawn from strategies.")
    needs_float64: bool = Field(description="Skipped when float64-accuracy is waived.")
    clauses: list[str] = Field(description="The clauses that the case puts to the test.")
    regions: list[StoredRegion] | None = Field(
        default=None, description="Older suites of a built-in exercise have none."
    )
    catches: list[str] = Field(default=[], description="The known mistakes that were seen to fail it.")
    narrowly: list[str] = Field(default=[], description="Those of them that miss by only a few tolerances.")


class MutantEntry(_Strict):
    """One small change of the reference."""

    line: int
    change: str
    caught_by: list[str] = Field(description="The first cases that it fails.")
    equivalent: str | None = Field(description="The author's reason why no valid input can catch it.")


class StoredExercise(_Strict):
    """All that judging needs of the exercise. Its sources run only as submissions do, to name a mistake."""

    signature: Signature
    statement: str
    valid_inputs: list[str]
    clauses: list[Clause]
    about: About = About()
    built_in: bool = Field(default=False, description="Then foldspec holds the mistakes, and the next three are empty.")
    reference: str = Field(description="What the mistakes are edits of. Empty if there are none.")
    catalogue: list[Mistake]
    probes: list[CaseEntry] = Field(description="Cases for diagnosis, the same in every suite of the exercise.")


class Manifest(_Strict):
    """manifest.json of a foldspec suite. Cases are called in this order, the public ones first."""

    format: Literal[2]
    exercise: str
    own: StoredExercise | None = Field(default=None, description="Older suites of a built-in exercise have none.")
    layout: list[str] = Field(default=[], description="As given to --layout.")
    points: dict[str, float] = Field(default={}, description="As given to --points.")
    mutants: dict[str, MutantEntry] = {}
    notes: list[str] = Field(default=[], description="What it leaves out.")
    unused: dict[str, int] = Field(default={}, description="The cases that got no answer, by cause.")
    small: bool = Field(description="Whether the large cases were left out.")
    made_from: str = Field(default="", description="In a catalogue, a checksum of its files and options.")
    made_with: dict[str, str] = Field(description="Versions of foldspec and torch.")
    mistakes: dict[str, str] = Field(description="Each known mistake that was tried, and the clause that it breaks.")
    cases: list[CaseEntry]
    copies: dict[str, str] = Field(default={}, description="Each tensor that is not stored, and an equal one that is.")
    tensors_sha256: str = Field(description="Of tensors.safetensors.")
    sha256: str = Field(description="Of this object without this field, as JSON with sorted keys and no spaces.")
