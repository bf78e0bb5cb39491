import json
import runpy
import sys
from pathlib import Path

import pytest
import torch

from helpers import BUCKETS, HEAD, clauses, doing, edited, mistaken, notebook, reference, write

PREDICTOR_REPORT = """\
FAIL  solution.py  masked_lm_head_loss

  causal-eligibility   A causal target counts only if the token before it is valid.

  token_loss[0, 1] is 0.693147, and should be 0: its predictor is masked.

  mode='causal', reduction='mean', ignore_index=-100, eps=1e-05, float64, B=1 L=2 C=1 V=2
    all zero  hidden, embedding, head_weight, head_bias, norm_weight, norm_bias, vocab_bias

    position    0      1
    token_mask  False  True
    selected    True   True
    tokens      0      0
    labels      0      0
    expected    0      0
    token_loss  0      0.693147

  Reproduce:    python .foldspec/solution-causal-eligibility-"""


def test_a_failure_shows_its_root_cause_on_the_smallest_case(fuzz):
    report = fuzz(mistaken(HEAD, "predictor-mask-ignored"))
    assert str(report).startswith(PREDICTOR_REPORT)
    assert clauses(report) == ["causal-eligibility"]
    assert {"reduction", "gradients"} <= set(report.unjudged)


def test_a_large_failure_shrinks_to_its_threshold(fuzz):
    report = fuzz(doing(HEAD, "logits = logits + (labels.shape[1] > 40)"))
    assert "B=1 L=41 C=1 V=2" in report.failures[0].evidence[0]
    assert "It needs more than 40 positions in a row (L > 40)." in " ".join(report.observations)


def test_an_exception_shows_the_candidates_own_traceback_and_the_dict_layout(fuzz):
    text = str(fuzz(edited(HEAD, 'parameters["vocab_bias"]', 'parameters["bias"]')))
    assert "KeyError: 'bias'" in text
    assert 'solution.py", line 24' in text
    assert "parameters: embedding, head_weight" in text
    assert "runner" not in text


def test_a_candidates_text_cannot_steer_the_terminal_or_forge_a_verdict(fuzz):
    text = str(fuzz(doing(BUCKETS, r"raise ValueError('\x1b[2J\r\nPASS  forged')"), name="a\x1b[31m.py"))
    assert "\x1b" not in text
    assert "\r" not in text
    assert not any(line.startswith("PASS") for line in text.splitlines())


@pytest.mark.parametrize(
    ("exercise", "mistake", "name"),
    [
        (HEAD, "tanh-gelu", "it's é.py"),
        (HEAD, "decoder-untied", "solution.py"),
        (HEAD, "empty-loss-disconnected", "solution.py"),
        (HEAD, "labels-overwritten", "solution.py"),
        (BUCKETS, "indices-not-int64", "solution.py"),
        (BUCKETS, "view-of-strided-input", "solution.py"),
        (BUCKETS, "cached-by-shape", "solution.py"),
        (BUCKETS, "output-buffer-reused", "solution.py"),
        (BUCKETS, "token-ignores-chain", "solution.ipynb"),
    ],
)
def test_the_saved_script_fails_until_the_solution_is_fixed(fuzz, monkeypatch, exercise, mistake, name):
    def content(source):
        return notebook("%%bash\nls", "!pip install torch\n" + source) if name.endswith("ipynb") else source

    script = fuzz(content(mistaken(exercise, mistake)), name).failures[0].script
    monkeypatch.setattr(sys, "argv", [script])
    monkeypatch.setattr(sys, "path", list(sys.path))
    with torch.enable_grad():
        with pytest.raises(SystemExit, match=r"float(32|64), B="):
            runpy.run_path(script)
        write(name, content(reference(exercise)))
        runpy.run_path(script)


def test_an_earlier_failure_is_retried_first(fuzz):
    case_file = Path(fuzz(mistaken(BUCKETS, "mask-ignored")).failures[0].case_file)
    saved = json.loads(case_file.read_text())
    case_file.write_text(json.dumps(saved | {"sym_id": [[123456789]]}))
    write(case_file.with_name(case_file.name.replace("invalid-pairs", "damaged")), "{")
    needle = doing(BUCKETS, "assert int('123456789') not in sym_id")
    assert fuzz(needle, "other.py", seed=None).passed
    report = fuzz(needle, seed=None)
    assert (report.verdict, next(iter(report.cases))) == ("fail", "earlier failures")


def test_a_failure_that_cannot_be_saved_is_still_reported(fuzz):
    write(".foldspec", "in the way")
    report = fuzz(mistaken(BUCKETS, "mask-ignored"))
    assert clauses(report) == ["invalid-pairs"]
    assert "not saved" in report.notes[0]
