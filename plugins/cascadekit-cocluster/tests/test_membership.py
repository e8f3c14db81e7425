import numpy as np
import pandas as pd
import pytest
from cascadekit_cocluster import ModuleMembership, MRCoC, RandomSCoC, SCoC, make_planted
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, ParameterError, load, save
from cascadekit.testing import check_stage

X, (ROWS, COLUMNS) = make_planted((120, 40), (50, 10), 0.1)
MEMBER = np.isin(np.arange(120), ROWS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("finder", [None, RandomSCoC(n_seeds=5)])
def test_scikit_learn_and_stage_checks(finder):
    check_estimator(ModuleMembership(finder=finder))
    check_stage(ModuleMembership(finder=finder), random=finder is not None)


@pytest.mark.parametrize("asked", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("fitted", [np.array, sparse.csr_array])
def test_it_emits_the_share_of_a_modules_columns(fitted, asked):
    stage = ModuleMembership(1).fit(fitted(X[:80]))
    np.testing.assert_allclose(stage.transform(asked(X))[:, 0], X[:, COLUMNS].mean(axis=1))


def test_hard_membership_in_a_block_of_zeros():
    stage = ModuleMembership(2, SCoC(value=0), soft=False).set_output(transform="pandas")
    result = stage.fit_transform(1 - X)
    assert result["module0"].tolist() == MEMBER.tolist()
    assert not result["module1"].any()


def test_text_numbers_and_gaps():
    table = pd.DataFrame(
        {"tissue": ["liver"] * 4 + ["lung", "skin"], "dose": [9, 8, 9, None, 1, 2]}
    )
    stage = ModuleMembership(1).fit(table)
    assert stage.modules_ == [["tissue=liver", "dose"]]
    assert stage.transform(table)[:, 0].tolist() == [1, 1, 1, 0.5, 0, 0]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_it_feeds_a_learner_and_survives_saving(form, tmp_path):
    model = Cascade().add("modules", "module_membership")
    model = model.add("tree", "tree_classifier", after="modules", feeder="only")
    model.fit(form(X[:80]), MEMBER[:80])
    save(model, tmp_path / "model.cascade")
    loaded = load(tmp_path / "model.cascade")
    assert loaded.score(form(X[80:]), MEMBER[80:]) == 1
    assert loaded.predict_stages(form(X)).equals(model.predict_stages(form(X)))


def test_a_finder_for_networks_is_refused():
    with pytest.raises(ParameterError, match="a fold of a table is not square"):
        ModuleMembership(finder=MRCoC()).fit(X)
