"""Hypothesis strategies for the head."""

from hypothesis import strategies as st

from foldspec.definition.case import Array, Case
from foldspec.definition.strategies import calls, flag_rows, flags, require_positive, rngs, token_masks
from foldspec.generators.head.build import IGNORED, MASKED, OUTPUTS, UNSELECTED, head_case
from foldspec.generators.head.regimes import REGIMES
from foldspec.spec.head.declaration import MODES, REDUCTIONS


def selections(*, batch: int, length: int) -> st.SearchStrategy[Array]:
    """Bool [batch, length] arrays. A row selects all, most, few or none of its positions."""
    require_positive(batch=batch, length=length)
    return flag_rows(st.just([True] * length) | flags(length, usually=True) | flags(length, usually=False), batch)


def ignore_patterns(*, batch: int, length: int, vocabulary: int) -> st.SearchStrategy[tuple[int, Array]]:
    """An ignore_index outside [0, vocabulary), and the bool [batch, length] array of labels that equal it."""
    require_positive(batch=batch, length=length, vocabulary=vocabulary)
    near = st.sampled_from([-100, -1, -vocabulary, vocabulary, vocabulary + 1])
    index = near | st.integers(-(2**40), -1) | st.integers(vocabulary, 2**40)
    some = flags(length, usually=False)
    return st.tuples(index, flag_rows(st.just([False] * length) | some | flags(length, usually=True), batch))


@st.composite
def head_cases(
    draw: st.DrawFn, *, max_batch: int = 3, max_length: int = 8, max_channels: int = 7, max_vocabulary: int = 9
) -> Case:
    """Whole valid calls of masked_lm_head_loss; `case.arguments()` gives the keyword arguments."""
    require_positive(max_batch=max_batch, max_length=max_length, max_channels=max_channels)
    batch, length = draw(st.integers(1, max_batch)), draw(st.integers(1, max_length))
    channels, vocabulary = draw(st.integers(1, max_channels)), draw(st.integers(2, max_vocabulary))
    ignore_index, ignored = draw(ignore_patterns(batch=batch, length=length, vocabulary=vocabulary))
    states = (
        MASKED * ~draw(token_masks(batch=batch, length=length))
        + UNSELECTED * ~draw(selections(batch=batch, length=length))
        + IGNORED * ignored
    )
    optional = {
        "mode": st.sampled_from(MODES[::-1]),
        "reduction": st.sampled_from(REDUCTIONS[::-1]),
        "ignore_index": st.just(ignore_index),
        "eps": st.sampled_from([1e-5, 1e-12, 1e-8, 1e-3, 0.3, 10.0]),
    }
    left_out = draw(st.sets(st.sampled_from(list(optional))))
    options = {name: draw(values) for name, values in optional.items() if name not in left_out}
    dtype, regime = draw(st.sampled_from(["float64", "float32"])), draw(st.sampled_from(list(REGIMES)))
    return draw(calls(head_case(draw(rngs()), states, channels, vocabulary, dtype, regime, **options), OUTPUTS))
