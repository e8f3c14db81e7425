import io

import numpy as np
import pytest
from cascadekit_imaging import ConvNetClassifier, SoftVote, baselines, compare
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, DataError, ParameterError, load, save
from cascadekit.testing import check_stage

X, codes = load_wine(return_X_y=True)
y = np.array(["$a_{$", "b", "c"])[codes]
FOLDS = KFold(3, shuffle=True, random_state=0)
QUICK = {"convnet": ConvNetClassifier(max_epochs=2, learning_rate=1e-3)}


@pytest.fixture(scope="module")
def result():
    return compare(X, y, QUICK, cv=FOLDS)


def test_the_scores_are_scikit_learns(result):
    assert result.table.index.tolist() == ["convnet", "tree", "svm", "vote"]
    predicted = cross_val_predict(make_pipeline(StandardScaler(), SVC()), X, y, cv=FOLDS)
    expected = metrics.precision_recall_fscore_support(y, predicted, average="macro")[:3]
    np.testing.assert_allclose(
        result.table.loc["svm", ["precision", "recall", "f1"]].tolist(), expected
    )
    assert result.table.loc["svm", "accuracy"] == metrics.accuracy_score(y, predicted)
    auc = metrics.roc_auc_score(y, result.evaluation.probabilities["vote"], multi_class="ovr")
    assert result.table.loc["vote", "auc"] == pytest.approx(auc)
    assert "3 splits by KFold" in repr(result)


def test_the_area_under_each_drawn_curve_is_the_tables(result):
    [ax] = result.plot_roc().axes
    areas = [metrics.auc(*line.get_data()) for line in ax.lines[:4]]
    np.testing.assert_allclose(areas, result.table["auc"], atol=1e-9)


def test_labels_stay_text_and_the_confusion_counts_are_right(result):
    roc, confusion = result.plot_roc("$a_{$"), result.plot_confusion("tree")
    for figure in (roc, confusion):
        figure.savefig(io.BytesIO())
    assert "$a_{$ against the rest" in roc.axes[0].get_title()
    expected = metrics.confusion_matrix(y, result.evaluation.predictions["tree"])
    assert [int(text.get_text()) for text in confusion.axes[0].texts] == expected.ravel().tolist()


def test_only_tested_rows_count_and_a_failed_model_says_why():
    cv = ShuffleSplit(1, test_size=40, random_state=0)
    models = {"convnet": ConvNetClassifier(hidden=0), "plain": SVC()}
    result = compare(X, codes == 1, models, cv=cv)
    assert "'hidden' of ConvNetClassifier" in result.table.loc["convnet", "error"]
    assert result.table["auc"].isna().tolist() == [True, False, False, False, True]
    assert "40 rows" in result.plot_confusion("plain").axes[0].get_title()
    assert "True against the rest" in result.plot_roc().axes[0].get_title()


def test_unknown_names_are_explained(result):
    with pytest.raises(DataError, match="no class 'd'"):
        result.plot_roc("d")
    with pytest.raises(ParameterError, match="Did you mean 'tree'"):
        result.plot_confusion("trees")


@pytest.mark.parametrize("name", baselines())
def test_a_baseline_can_be_saved(name, tmp_path):
    model = Cascade().add(name, baselines()[name]).fit(X, y)
    save(model, tmp_path / "model.cascade")
    assert (load(tmp_path / "model.cascade").predict_proba(X) == model.predict_proba(X)).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_vote_passes_scikit_learn_and_stage_checks():
    names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    check_estimator(SoftVote(), expected_failed_checks=dict.fromkeys(names, "KNN's K counts rows."))
    check_stage(SoftVote())
    with pytest.raises(ParameterError, match="'members' of SoftVote must be a list of classifiers"):
        SoftVote([]).fit(X, y)
