import numpy as np
import pytest
from cascadekit_cocluster import functional_coherence, match_score, module_recovery

from cascadekit import DataError


def test_match_score_is_shared_ids_over_all_ids():
    first, second = ([0, 1, 2], [0, 1]), ([1, 2, 3], [1, 5])
    assert match_score([first], [second]) == 3 / 7
    assert match_score([first, second], [second]) == pytest.approx((3 / 7 + 1) / 2)
    assert match_score([first], [second, (np.arange(9) < 3, {0, 1})]) == 1
    assert match_score([([0], [1])], [([1], [0])]) == match_score([first], []) == 0


def test_functional_coherence_is_the_share_with_each_annotation():
    notes = {"a": ["binding", "catalysis"], "b": "binding", "c": {"binding"}, "z": ["other"]}
    shares = functional_coherence("abcd", notes)
    assert list(shares.items()) == [("binding", 0.75), ("catalysis", 0.25)]


def test_recovery_counts_matched_modules_and_matched_complexes():
    scores = module_recovery(["abcd", "efgh"], ["abxy", "abc", "exyz"])
    assert scores == pytest.approx((2 / 3, 1 / 2, 4 / 7))
    assert module_recovery(["abc"], []) == (0, 0, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: match_score([], []), "nothing to match"),
        (lambda: match_score(([0, 1], [2, 3]), []), "a list of pairs"),
        (lambda: functional_coherence([], {}), "no members"),
        (lambda: module_recovery([], ["ab"]), "no reference"),
    ],
)
def test_bad_input_is_explained(call, words):
    with pytest.raises(DataError, match=words):
        call()
