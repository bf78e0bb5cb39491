"""The manifest's schema, from which docs/suite.schema.json is generated."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class CaseEntry(_Strict):
    """One call. Its tensors are stored under NAME/input/, NAME/cotangent/, NAME/expected/ and NAME/tolerance/."""

    name: str
    public: bool
    dtype: Literal["float32", "float64"]
    options: dict[str, str | int | float] = Field(description="The options that are passed; the rest are left out.")
    layouts: dict[str, Literal["transposed", "sliced", "expanded"]] = Field(description="The non-contiguous inputs.")
    needs_float64: bool = Field(description="Skipped when float64-accuracy is waived.")
    clauses: list[str] = Field(description="The clauses that the case puts to the test.")
    catches: list[str] = Field(description="The known mistakes that fail it.")
    narrowly: list[str] = Field(description="Those of them that miss by less than 20 tolerances.")


class Manifest(_Strict):
    """manifest.json of a foldspec suite. Cases are called in this order, the public ones first."""

    format: Literal[1]
    exercise: str
    made_with: dict[str, str] = Field(description="Versions of foldspec and torch.")
    mistakes: dict[str, str] = Field(description="Each known mistake that was tried, and the clause that it breaks.")
    cases: list[CaseEntry]
    tensors_sha256: str = Field(description="Of tensors.safetensors.")
    sha256: str = Field(description="Of this object without this field, as JSON with sorted keys and no spaces.")
