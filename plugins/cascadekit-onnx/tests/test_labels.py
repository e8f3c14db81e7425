"""The file matches labels to levels as Python does."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cascadekit_onnx import ExportError, to_onnx

from cascadekit import Cascade

pytestmark = pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")


def fitted(levels, kind="category"):
    """Return a model whose prediction shows which level, if any, a label was taken for."""
    labels = np.array([*levels, None] * 4, dtype=object)
    X = pd.DataFrame({"label": pd.Categorical(labels) if kind == "dtype" else labels})
    kinds = {"label": "category"} if kind == "category" else None
    model = Cascade(kinds=kinds).add("it", "sparse_linear")
    return model.fit(X, np.tile(np.arange(len(levels) + 1.0), 4))


def spellings(label):
    yield from (label, label.upper(), label.lower(), label.title(), label[:-1], label[::-1])
    yield from (f" {label}", f"{label}\t", f"\xa0{label}", f"_{label}", f"{label}x", f"x{label}")
    yield from (f"{label}{end}" for end in (".", "..", ".0", " .", " 00:00:00"))
    for old, new in itertools.permutations([" ", "_", "  ", ",", ".", "|", ""], 2):
        yield label.replace(old, new)
    yield label.replace("é", "e\u0301")


@pytest.mark.parametrize("kind", ["category", "dtype", "found"])
@pytest.mark.parametrize(
    "levels",
    [
        ["New York", "new_jersey", "Café", "Straße", "a+b", "(x)", "Inc.", "True", "Na", "k"],
        ["12", "1 2", "1.2", "3.0", "x1", "x 1 0", "2020-01-02", "-4", "other"],
        ["mm", "Mm", "b", " c"],
    ],
    ids=["words", "digits", "cases"],
)
def test_other_spellings(levels, kind, assert_same):
    texts = {*itertools.chain(*map(spellings, levels)), "NA", " NA ", "na", " ", "null", "?"}
    assert_same(fitted(levels, kind), pd.DataFrame({"label": [*sorted(texts - {""}), None]}))


def test_more_levels_than_one_pattern_holds(assert_same):
    levels = ["".join(letters) for letters in itertools.product("abcdefghi", repeat=3)]
    assert_same(fitted(levels), pd.DataFrame({"label": [one.upper() for one in levels] + ["z"]}))


def test_levels_that_are_numbers(assert_same):
    model = fitted([0, 0.1, 2, 1e6])
    assert to_onnx(model).graph.input[0].type.tensor_type.elem_type == 11  # double
    cells = [0, -0.0, 0.1, float(np.float32(0.1)), 0.11, 2, 3, 1e6, np.nan]
    assert_same(model, pd.DataFrame({"label": cells}))


@pytest.mark.parametrize(
    ("levels", "message"), [(["", "a"], "an empty label"), ([2**60 + 1, 5], "more digits")]
)
def test_labels_that_an_input_cannot_hold_are_refused(levels, message):
    with pytest.raises(ExportError, match=f"'label' has.*{message}"):
        to_onnx(fitted(levels, "dtype"))
