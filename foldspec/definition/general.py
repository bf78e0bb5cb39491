"""The clauses that every exercise has, and that the engine judges without help from the exercise."""

from collections.abc import Sequence

from foldspec.definition.signature import Signature
from foldspec.definition.spec import Clause

INTERFACE = "interface"
RETURNS = "returns"
OUTPUTS = "outputs"
DEFAULTS = "defaults"
STRIDED = "strided-inputs"
UNTOUCHED = "inputs-untouched"
STATELESS = "stateless"
FLOAT64 = "float64-accuracy"
REAL_SIZES = "real-sizes"
FORBIDDEN = "forbidden-calls"
# A fault in one of these spoils the results of some calls, whatever else is right.
OF_THE_CALL = (DEFAULTS, STRIDED, UNTOUCHED, STATELESS, FLOAT64)
ALL = (INTERFACE, FORBIDDEN, RETURNS, OUTPUTS, *OF_THE_CALL, REAL_SIZES)

INTERFACE_RULE = "The file loads, and defines the function with the given parameters in the given order."
_INTERFACE_READING = (
    "Calls are by keyword. The statement names the tensors and not the dicts that hold them, so where there are dicts, "
    "their keys are those listed under the inputs."
)
GRADIENT_READING = (
    "First order, for any subset of the inputs, under cotangents of any values and strides, which backward must not "
    "write to. None counts as zero, which is what autograd means by it. One tensor may be passed twice, and other "
    "calls may come between a call and its backward. A second backward through the same graph may be refused, but must "
    "not give other values, or write to the gradients that the first one returned."
)


_RESULTS = {
    "dict": "The result is a dict of exactly the named tensors, each of the stated shape and dtype.",
    "tuple": "The result is a tuple of exactly the stated tensors, in order, each of the stated shape and dtype.",
    "list": "The result is a list of exactly the stated tensors, in order, each of the stated shape and dtype.",
    "tensor": "The result is one tensor, of the stated shape and dtype.",
    "none": "What it changes in place keeps its shape and dtype.",
}


def with_general_clauses(signature: Signature, *own: Clause, mutation_is_stated: bool) -> tuple[Clause, ...]:
    mutation_reading = "The statement does not forbid writing to an input, but a caller goes on using its tensors."
    updated = dict.fromkeys(x.group or x.name for x in signature.inputs if x.is_updated and not x.state)
    but = f" but {', '.join(updated)}" if updated else ""
    clauses = (
        _interface(signature),
        Clause(
            FORBIDDEN,
            f"It calls none of these, in any spelling: {', '.join(signature.forbidden)}. One that does scores nothing.",
            points=0,
        ),
        Clause(RETURNS, "Every valid input gets a result: no exception, exit, crash or hang."),
        Clause(
            OUTPUTS,
            _RESULTS[signature.returns]
            + "".join(f" {x.name} carries no gradient." for x in signature.outputs if x.detached),
            reading="Outputs are plain dense tensors with any strides: floats in the inputs' dtype and indices in "
            "int64, unless the signature gives another. A subclass could pretend to equal anything.",
        ),
        *own,
        Clause(DEFAULTS, "An option that is left out acts as its stated default."),
        Clause(
            STRIDED,
            "Non-contiguous inputs give the same results as contiguous ones.",
            reading="Slices, permutations, expanded views and views of one buffer are tensors like any other.",
        ),
        Clause(
            UNTOUCHED,
            f"A call writes to none of its inputs{but}, and leaves their shapes, strides and flags as they were.",
            reading=None if mutation_is_stated else mutation_reading,
            waivable=not mutation_is_stated,
        ),
        Clause(
            STATELESS,
            "A call does not depend on earlier calls, and neither alters nor hands out again what they returned.",
            reading="The statement defines each result by the arguments alone. Earlier calls may have been made under "
            "no_grad or inference_mode, and the same tensors may come again with other contents. A call leaves "
            "torch's grad mode and default dtype as they were.",
        ),
        Clause(
            FLOAT64,
            "float64 inputs give results of float64 accuracy.",
            after=tuple(clause.id for clause in own),
            reading="A caller who pays for float64 does not expect a detour through float32.",
            waivable=True,
        ),
    )
    applies = {DEFAULTS: bool(signature.omissible), FORBIDDEN: bool(signature.forbidden)}
    # Above an author's floor, the accuracy of float32 could not be told from any other error.
    applies[FLOAT64] = signature.has_floats and not signature.floor
    return with_real_sizes([clause for clause in clauses if applies.get(clause.id, True)])


def _interface(signature: Signature) -> Clause:
    reading = _INTERFACE_READING if signature.dicts else "Calls are by keyword."
    if signature.constructor is None:
        return Clause(INTERFACE, INTERFACE_RULE, reading=reading, points=0)
    rule = "The file loads, and defines the class with the given arguments, parameters and buffers."
    more = " Parameters and buffers are set by their names before each call, so their first values do not matter."
    return Clause(INTERFACE, rule, reading=f"{reading}{more} It may have further buffers.", points=0)


def with_real_sizes(clauses: Sequence[Clause]) -> tuple[Clause, ...]:
    """It comes last, with about a tenth of all points."""
    others = [clause for clause in clauses if clause.id != REAL_SIZES]
    tenth = sum(clause.points for clause in others) / 9
    real_sizes = Clause(
        REAL_SIZES,
        "Inputs of real sizes get right results too, within the limits of time and memory.",
        reading="The statement asks for no speed, but what was not judged cannot pass. Vectorised code has ample time. "
        "Waiving this excuses slow code, and no wrong value.",
        waivable=True,
        points=round(tenth) if tenth >= 2 else round(tenth, 2),
    )
    return (*others, real_sizes)
