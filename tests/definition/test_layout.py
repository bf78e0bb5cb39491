import pytest

from foldspec.authoring import registry
from foldspec.definition.layout import laid_out
from foldspec.support.errors import FoldspecError
from helpers import BUCKETS, HEAD, cli, python, records, reference, write

SIGNATURE = registry.spec(HEAD).signature


def test_keys_move_and_are_renamed():
    places = laid_out(SIGNATURE, ["labels = activations, tokens=ids", "selected=structure.targets"]).places
    assert [places[name] for name in ("labels", "tokens", "selected", "hidden")] == [
        ("activations", "labels"),
        ("structure", "ids"),
        ("structure", "targets"),
        ("activations", "hidden"),
    ]


@pytest.mark.parametrize(
    ("exercise", "move", "cause"),
    [
        (HEAD, "labels", "cannot read 'labels'"),
        (HEAD, "lables=masks", "Did you mean labels"),
        (HEAD, "labels=activation", "Did you mean activations"),
        (HEAD, "labels=tokens", r'two inputs would be structure\["tokens"\]'),
        (HEAD, "labels=masks,labels=activations", "given twice"),
        (BUCKETS, "mask=masks", "takes no dict"),
    ],
)
def test_a_bad_move_says_why(exercise, move, cause):
    with pytest.raises(FoldspecError, match=cause):
        laid_out(registry.spec(exercise).signature, [move])


@pytest.mark.slow
def test_a_key_error_suggests_the_layout_which_fuzz_its_script_and_the_starter_follow(fuzz):
    source = (
        reference(HEAD)
        .replace('structure["labels"]', 'activations["labels"]')
        .replace('"vocab_bias"]', '"vocabulary_bias"]')
    )
    layout = "vocab_bias=parameters.vocabulary_bias,labels=activations"
    assert f"--layout {layout}\n" in fuzz(source).failures[0].message
    wrong = write("wrong.py", source.replace("max(count, 1)", "1"))
    record = records(cli("fuzz", wrong, "--layout", layout, "--json"))["wrong.py"]
    assert record["diagnosis"]["mistake"] == "always-sum"
    write(wrong, source)
    assert python(record["failures"][0]["script"]).stdout == "This case passes.\n"
    assert 'activations["labels"]' in cli("explain", HEAD, "--starter", "--layout", layout).stdout
