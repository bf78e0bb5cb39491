"""Published implementations under the checker, and a trained model against the oracle."""

from pathlib import Path

import pytest
import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from torch.nn import functional
from transformers import AutoTokenizer, EsmForMaskedLM
from transformers.models.esm import modeling_esm

from foldspec.authoring import registry
from foldspec.definition.validity import parse_case
from foldspec.judging.comparison import excess
from foldspec.trials import trial_of

ADAPTERS = Path(__file__).parents[2] / "examples" / "real_models"
ESM2, WEIGHTS = "facebook/esm2_t6_8M_UR50D", "model.safetensors"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("adapter", ["transformers_esm_head.py", "transformers_esmfold2.py"])
@pytest.mark.slow
def test_transformers_modules_pass(fuzz, adapter):
    report = fuzz(ADAPTERS / adapter, stages=["calls", "medium"])
    assert report.passed, report


@pytest.mark.slow
def test_transformers_loss_fails_only_on_the_empty_mean(fuzz):
    report = fuzz(ADAPTERS / "transformers_esm_loss.py")
    assert report.verdict == "fail"
    assert [failure.clause for failure in report.failures] == ["empty-loss"], report
    assert report.diagnosis, report
    assert [diagnosis.mistake for diagnosis in report.diagnosis.each] == ["empty-mean-is-nan"]


class Esm2OnUbiquitin:
    """The trained model with every seventh residue masked, and the oracle's answer for its head."""

    def __init__(self, dtype):
        tokenizer = AutoTokenizer.from_pretrained(ESM2)
        self.model = EsmForMaskedLM.from_pretrained(ESM2, dtype=getattr(torch, dtype))
        residues = tokenizer(UBIQUITIN, return_tensors="pt").input_ids
        selected = torch.zeros_like(residues, dtype=torch.bool)
        selected[:, 1:-1:7] = True
        self.tokens = residues.masked_fill(selected, tokenizer.mask_token_id)
        self.labels = residues.masked_fill(~selected, -100)
        with torch.no_grad():
            self.encoded = self.model.esm(self.tokens)
        head = self.model.lm_head
        tensors = {
            "hidden": self.encoded.last_hidden_state,
            "embedding": self.model.get_input_embeddings().weight,
            "head_weight": head.dense.weight.T,
            "head_bias": head.dense.bias,
            "norm_weight": head.layer_norm.weight,
            "norm_bias": head.layer_norm.bias,
            "vocab_bias": head.bias,
            "token_mask": torch.ones_like(selected),
            "selected": selected,
            "tokens": self.tokens,
            "labels": self.labels,
        }
        arguments = {name: tensor.tolist() for name, tensor in tensors.items()} | {"eps": head.layer_norm.eps}
        trial = trial_of(parse_case(registry.spec("masked_lm_head_loss").signature, arguments, dtype))
        assert trial, "the oracle finds the case too ill-conditioned to judge"
        self.expected = trial.expected

    def worst_errors(self):
        """As multiples of the tolerance."""
        with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
            # The encoder shares the head's GELU, and must not change with it.
            patch.setattr(self.model.esm, "forward", lambda *_, **__: self.encoded)
            output = self.model(self.tokens, labels=self.labels)
        worst = {name: float(excess(self.expected, name, output[name].numpy()).max()) for name in ("logits", "loss")}
        print(", ".join(f"{name}: {ratio:.3g}" for name, ratio in worst.items()))
        return worst


@pytest.fixture(scope="module")
def hub():
    """One quick request, since transformers would try again for minutes."""
    if not try_to_load_from_cache(ESM2, WEIGHTS):
        try:
            get_hf_file_metadata(hf_hub_url(ESM2, WEIGHTS), timeout=5)
        except Exception as error:
            pytest.skip(f"the trained model {ESM2} cannot be fetched from Hugging Face ({type(error).__name__})")


@pytest.fixture(scope="module", params=["float32", "float64"])
def esm2(request, hub):
    return Esm2OnUbiquitin(request.param)


def test_trained_esm2_is_within_tolerance(esm2):
    assert max(esm2.worst_errors().values()) <= 1


def test_trained_esm2_with_tanh_gelu_is_not(esm2, monkeypatch):
    monkeypatch.setattr(modeling_esm, "gelu", lambda x: functional.gelu(x, approximate="tanh"))
    assert esm2.worst_errors()["logits"] > 1
