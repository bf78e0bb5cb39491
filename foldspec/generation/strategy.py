"""Any exercise's cases as a hypothesis strategy."""

from dataclasses import replace

from hypothesis import strategies as st

from foldspec.definition.case import SMALL, Case
from foldspec.definition.generator import Draft
from foldspec.definition.strategies import rngs
from foldspec.generation.space import DTYPE, LEFT_OUT, Space


@st.composite
def cases_in(draw: st.DrawFn, space: Space) -> Case:
    """It shrinks towards the least sizes, the baseline of each factor, and a plain call."""
    sizes = {x: draw(st.integers(axis.least, int(min(axis.small[1] + 4, axis.most)))) for x, axis in space.axes.items()}
    levels = {factor.name: draw(st.sampled_from(list(factor.levels))) for factor in space.common}
    drawn = {name: draw(space.factors[name].levels[level]) for name, level in levels.items()}
    options = {each.name: drawn[each.name] for each in space.options if drawn[each.name] != LEFT_OUT}
    fitting = space.cut({**sizes, **space.signature.tied_sizes(options)}, SMALL)
    draft = space.resized(Draft(fitting, drawn[DTYPE], options, drawn), fitting)
    # A test's call stands alone, and hypothesis must get the same result from it each time.
    return replace(space.build(draw(rngs()), draft, levels), company="")
