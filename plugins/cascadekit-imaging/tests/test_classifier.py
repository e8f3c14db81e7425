import numpy as np
import pandas as pd
import pytest
import torch
from cascadekit_imaging import ConvNetClassifier, classifier, network
from cascadekit_imaging.augmentation import augmented
from sklearn.datasets import load_digits
from sklearn.model_selection import TimeSeriesSplit, train_test_split
from sklearn.utils.estimator_checks import check_estimator
from torch import nn

from cascadekit import Cascade, ParameterError, StageError, load, save
from cascadekit.testing import check_stage

X, y = load_digits(return_X_y=True)


def small(**settings):
    quick = {"channels": (8,), "hidden": 16, "learning_rate": 0.02, "max_epochs": 6, "augment": 2}
    return ConvNetClassifier(**quick | settings)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_and_stage_checks():
    reason = "A repeated row changes the random batches, and a weight does not."
    names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    check_estimator(small(), expected_failed_checks=dict.fromkeys(names, reason))
    check_stage(small(), random=True)


def test_the_defaults_reach_97_percent_on_digits():
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=0
    )
    assert ConvNetClassifier().fit(X_train, y_train).score(X_test, y_test) >= 0.97


def test_1024_features_and_32_classes_give_the_published_layers():
    rows = np.random.default_rng(0).random((64, 1024))
    model = ConvNetClassifier(max_epochs=1).fit(rows, np.arange(64) % 32)
    layers = [
        layer
        for given, out in ((1, 16), (16, 32), (32, 64))
        for layer in (nn.Conv2d(given, out, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
    ]
    dense = nn.Flatten(), nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 32), nn.Softmax(1)
    plain = nn.Sequential(*layers, *dense)
    plain.load_state_dict(
        dict(zip(plain.state_dict(), map(torch.tensor, model.weights_), strict=True))
    )
    images = torch.tensor((model.greys_(rows) - model.black_) / model.contrast_)
    expected = plain.double()(images[:, None]).detach()
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-12)


def test_it_stops_early_and_keeps_the_best_epoch():
    train, test = np.arange(100), np.arange(100, 150)
    labels = np.random.default_rng(0).integers(0, 3, 150)
    model = small(max_epochs=100, patience=3, cv=[(train, test)]).fit(X[:150], labels)
    assert len(model.loss_curve_) <= model.best_epoch_ + 3 < 100
    loss = -np.log(model.predict_proba(X[test])[np.arange(50), labels[test]]).mean()
    assert loss == pytest.approx(min(model.validation_curve_), abs=1e-5)


@pytest.mark.parametrize("forward", [False, True])
def test_only_training_rows_are_augmented_and_groups_and_time_stay_whole(forward, monkeypatch):
    shown, tested, score = [], [], network.log_probabilities
    monkeypatch.setattr(
        classifier, "augmented", lambda a, *rest: shown.extend(a.ravel()) or augmented(a, *rest)
    )
    monkeypatch.setattr(
        network, "log_probabilities", lambda w, a: tested.extend(a.ravel()) or score(w, a)
    )
    rows, groups = np.arange(60), None if forward else np.arange(60) % 12
    model = Cascade(cv=TimeSeriesSplit(3) if forward else 4)
    model.add("net", small(max_epochs=1, augment=4)).fit(rows[:, None], rows % 2, groups=groups)
    # A row's one pixel rises with its position.
    train, test = np.split(np.unique(shown + tested, return_inverse=True)[1], [len(shown)])
    assert len(set(train)) + len(test) == 60
    assert set(np.unique(train, return_counts=True)[1]) == {4}
    assert train.max() < test.min() if forward else not set(groups[train]) & set(groups[test])


def test_each_augmentation_keeps_the_original_and_alters_the_copies():
    image = np.arange(25, dtype=np.float32).reshape(5, 5)
    images, random = np.tile(image, (400, 1, 1)), np.random.default_rng(0)
    noisy, shifted, reflected = (
        augmented(images, np.arange(400) % 4, method, np.full((5, 5), 2, np.float32), random)
        for method in ("noise", "shift", "reflect")
    )
    assert (images == image).all()
    assert (noisy[::4] == image).all()
    assert (shifted[::4] == image).all()
    assert (noisy - image)[1::4].std() == pytest.approx(2, rel=0.05)
    assert set(shifted[:, 2, 2]) == set(image[1:4, 1:4].ravel())
    np.testing.assert_array_equal(
        reflected[:4], [image, image[:, ::-1], image[::-1], np.flip(image)]
    )


def test_weights_decide_between_labels_that_disagree():
    labels = np.arange(200) % 2
    model = small().fit(np.ones((200, 4)), labels, sample_weight=1 + 3 * labels)
    assert model.predict_proba(np.ones((1, 4)))[0, 1] == pytest.approx(0.8, abs=0.05)


def test_text_gaps_a_rare_class_and_saving(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"mass": random.normal(4000, 500, 120), "site": ["a", "b", None] * 40})
    table.loc[::7, "mass"] = np.nan
    labels = ["rare", *table["site"].fillna("none")[1:]]
    state = torch.get_rng_state()
    model = Cascade().add("net", small()).fit(table, labels)
    assert torch.equal(state, torch.get_rng_state())
    assert model.score(table, labels) > 0.95
    save(model, tmp_path / "model.cascade")
    loaded = load(tmp_path / "model.cascade")
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))


def test_faults_are_explained():
    with pytest.raises(ParameterError, match=r"'channels' .* a tuple of whole numbers"):
        small(channels=(8, 0)).fit(X[:20], y[:20])
    with pytest.raises(StageError, match=r"diverged in epoch 1\. Lower learning_rate"):
        small(learning_rate=1e30).fit(X[:40], y[:40])
