"""AbLang's `AbHead`, with its "gelu" activation. It fails: the decoder is not tied to the lookup table.

Upstream's: embeddings and logits. The adapter's: token_loss and loss. The decoder holds E's values, so the outputs are
right and only E's gradient shows the departure.
"""

import sys
from importlib import import_module, util
from types import ModuleType, SimpleNamespace

from head_adapter import Parts, adapt


def import_model() -> ModuleType:
    """Skips the package's __init__, which needs numba and requests for things that the model does not use."""
    package = util.find_spec("ablang")
    if package is None:
        raise ModuleNotFoundError("No module named 'ablang'")
    sys.modules.setdefault("ablang", util.module_from_spec(package))
    return import_module("ablang.model")


ablang = import_model()


def build(vocabulary: int, channels: int) -> Parts:
    settings = SimpleNamespace(
        vocab_size=vocabulary,
        hidden_size=channels,
        hidden_act="gelu",
        num_hidden_layers=0,
        max_position_embeddings=1,
        pad_token_id=0,
        layer_norm_eps=1e-12,
        hidden_dropout_prob=0.0,
        initializer_range=0.02,
    )
    model = ablang.AbLang(settings)
    head, lookup = model.AbHead, model.AbRep.AbEmbeddings.AAEmbeddings
    return Parts(model, lookup, head.dense, head.layer_norm, head.decoder.weight, head.bias, head)


masked_lm_head_loss = adapt(build)
