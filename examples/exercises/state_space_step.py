from torch import Tensor

import foldspec
from foldspec import Complex, Float


@foldspec.exercise(
    inputs={
        "state": Complex("B C N"),
        "u": Float("B C"),
        "decay": Float("C N", low=0.1, high=4),
        "frequency": Float("C N", low=-20, high=20),
        "readout": Complex("C N"),
        "dt": Float("C", low=0.01, high=1),
    },
    outputs=["output", "next_state"],
    tolerance={"rtol": 1e-9},
    title="One step of a diagonal state space model",
    difficulty="medium",
    sources=["Gu, Gupta, Goel and Ré, On the Parameterization and Initialization of Diagonal State Space Models, 2022"],
)
def state_space_step(
    state: Tensor, u: Tensor, decay: Tensor, frequency: Tensor, readout: Tensor, dt: Tensor
) -> tuple[Tensor, Tensor]:
    r"""Advance S4D's complex state by one input, under a zero-order hold.

    With $A = -decay + i \cdot frequency$ and $a = e^{dt A}$, the next state is $a \cdot state + u (a - 1) / A$. The
    output is twice the real part of the sum over N of readout times the next state.
    """
    pole = -decay + 1j * frequency
    kept = (dt[:, None] * pole).exp()
    state = kept * state + u[..., None] * (kept - 1) / pole
    return 2 * (readout * state).sum(-1).real, state
