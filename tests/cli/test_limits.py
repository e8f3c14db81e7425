"""A limit is enforced below the command line, so Python and the commands refuse alike."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cascadekit import Cascade, CascadeSearch, DataError, ParameterError, evaluate
from cascadekit.cli.main import main
from cascadekit_plugins import auto

TOO_MANY = "1,001 classes, and the limit is 1,000"


def labelled(classes):
    numbers = np.arange(2 * classes) % classes
    X = pd.DataFrame({"size": np.random.default_rng(0).normal(numbers)})
    return X, pd.Series([f"kind {number}" for number in numbers], name="kind")


def refusal(folder, X, y, command, *options):
    path = folder / "table.csv"
    X.join(y).to_csv(path, index=False)
    output = ["-o", str(folder / "model")] if command == "fit" else []
    result = CliRunner().invoke(main, [command, str(path), "--target", y.name, *output, *options])
    assert result.exit_code == 1, result.output
    return result.stderr


def test_a_thousand_classes_are_taken():
    assert len(Cascade().add("knn", "knn_classifier").fit(*labelled(1000)).classes_) == 1000


@pytest.mark.parametrize(
    "fit",
    [
        Cascade().add("knn", "knn_classifier").fit,
        auto().fit,
        lambda X, y: auto().fit(X, y.astype("category")),
        lambda X, y: evaluate("knn_classifier", X, y),
    ],
)
def test_more_classes_are_refused_in_python(fit):
    with pytest.raises(DataError, match=TOO_MANY):
        fit(*labelled(1001))


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_more_classes_are_refused_by_commands(tmp_path, command):
    assert TOO_MANY in refusal(tmp_path, *labelled(1001), command)


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        (lambda *data: evaluate("knn", *data, repeats=1001), "compare --repeats 1001", "to 1,000"),
        (auto(random_state=2**32).fit, f"fit --seed {2**32}", "from 0 to 2"),
        (CascadeSearch(np.inf).fit, "fit --search inf", "time_budget"),
    ],
)
def test_an_option_has_the_limit_of_its_parameter(tmp_path, call, arguments, message):
    X, _ = labelled(10)
    y = (X["size"] ** 2).rename("area")
    with pytest.raises(ParameterError, match=message):
        call(X, y)
    assert message in refusal(tmp_path, X, y, *arguments.split())
