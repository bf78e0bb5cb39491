"""A bad declaration or reference gets a short message with its cause."""

from dataclasses import replace

import pytest

from foldspec.authoring import registry
from foldspec.authoring.vetting import vet
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, HEAD, mistaken, write

PLAIN = 'inputs={"x": Float("B N")}'


def refusal(body="return x * 2", declared=PLAIN, parameters="x", steps=""):
    source = f"import torch\nfrom foldspec import *\n@exercise({declared})\ndef f({parameters}):\n    {body}\n{steps}\n"
    with pytest.raises(FoldspecError) as caught:
        registry.exercise(write("f.py", source))
    assert len(str(caught.value).splitlines()) < 12
    return str(caught.value)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return x + torch.rand_like(x)", "not deterministic"),
        ("import random; return x * random.random()", "not deterministic"),
        ("return x.mul_(2)", "changes its input"),
        ("x.detach()[0, 0] = 7; return x * 2", "changes its input x"),
        ("return x.log()", "gives NaN in result"),
        ("return (x - x).sqrt()", "gives NaN in the gradient of x"),
        ("return x / x.exp().sum().item()", "Python number"),
        ("return x[:, 1]", "raises (f.py, line 5: IndexError"),
        ("return x[x[:, 0] > 0][:, x[0] > 0]", "all its axes but one"),
        ("return torch.tensor((x.detach().numpy() * 0.1).tolist(), dtype=x.dtype).numpy()", "it returns ndarray"),
    ],
)
def test_a_bad_reference_is_refused(body, cause):
    assert cause in refusal(body)


def test_the_case_that_is_shown_is_small():
    assert refusal("return x.log()").splitlines()[1].endswith("B=1 N=1")


@pytest.mark.parametrize(
    ("declared", "parameters", "cause"),
    [
        ('inputs={"y": Float("B")}', "x", "y is declared, but is no parameter"),
        (PLAIN, "x, k", "k has no default"),
        (PLAIN, "x, *rest", "cannot be passed by its name"),
        ('inputs={"x": "B N"}', "x", "must be a Float, Mask or Index"),
        ('inputs={"x": Float("B, N")}', "x", "spaces between its axes"),
        ('inputs={"x": Float("B 2 * D")}', "x", "the axis '*' must be"),
        ('inputs={"x": Float("open(1)")}', "x", "the axis 'open(1)' must be"),
        ('inputs={"x": Float("H*D")}', "x", "tells the size of H"),
        ('inputs={"x": Index("N", below="V")}', "x", "tells the size of V"),
        ('inputs={"x": Float("k")}, options={"k": [1, None]}', "x, k=2", "values are all integers"),
        (PLAIN + ', options={"k": 3}', "x, k=2", "needs a list"),
        (PLAIN + ', options={"k": [torch.float32]}', "x, k=None", "can be None, a bool"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_line(declared, parameters, cause):
    message = refusal(declared=declared, parameters=parameters)
    assert message.startswith("f.py, line 3: ")
    assert cause in message


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("f.example('one', x=[1.0])", "the example one is not valid: x: must have shape"),
        ("f.condition('Never.')(lambda x: (x > 1e20).all())", "no valid case was found"),
        ("f.condition('Typo.')(lambda y: True)", "its parameter y names nothing"),
        ("f.condition('Raises.')(lambda x: 1 / 0)", "line 6 raised ZeroDivisionError"),
        ("f.strategy('x')(lambda B: 3)", "must return a hypothesis strategy"),
        ("f.clause('c', 'Rule.', where=lambda x: x[0] > 0)", "`where` of the clause c gave bool of shape"),
        ("f.clause('c', 'Rule.', output='other')", "governs other, which is no result"),
        ("f.mistake('m', 'Hint.', {'x * 3': 'x'})", "the mistake m does not fit"),
        ("f.invariant('Positive.')(lambda result: result > 0)", 'breaks the invariant "Positive."'),
        ("f.exact(lambda x: x * 3)", "the exact oracle and the reference differ"),
        ("f.clause('c', 'Rule.'); f.clause('c', 'Rule.')", "c is declared twice"),
        ("def g(:", "line 6: SyntaxError"),
    ],
)
def test_a_bad_step_is_refused(steps, cause):
    assert cause in refusal(steps=steps)


@pytest.mark.parametrize(("name", "mistake"), [(HEAD, "tanh-gelu"), (BUCKETS, "offsets-reversed")])
def test_a_built_in_exercise_passes_the_vetting_of_any_other(name, mistake):
    exercise = registry.exercise(name)
    vet(exercise)
    wrong = replace(exercise.oracle, solutions={"reference": mistaken(name, mistake)})
    with pytest.raises(FoldspecError, match="the exact oracle and the reference differ"):
        vet(replace(exercise, oracle=wrong))
