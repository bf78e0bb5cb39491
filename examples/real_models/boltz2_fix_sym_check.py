"""Boltz-2's `RelativePositionEncoder` with `fix_sym_check=True`. It fails: as in AlphaFold 3, the symmetry offset
applies within an entity, not across chains.

Upstream's: features, embedding and the buckets from which indices are read. The adapter's: the masking, and the
features' dtype.
"""

from functools import partial

from boltz2_positions import build
from position_adapter import adapt

esmfold2_relative_position_buckets = adapt(partial(build, fix_sym_check=True))
