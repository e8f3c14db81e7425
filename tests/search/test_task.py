import numpy as np
import pandas as pd
import pytest

from cascadekit.evaluation.task import infer_task


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("y", "metric", "task"),
    [
        (["a", "b", "c"], None, "classification"),
        (pd.Series([3, 5, 8], dtype="category"), None, "classification"),
        ([2, 4, 4, 2], None, "classification"),
        (np.tile([0.0, 1.0], 20), None, "classification"),
        (np.tile([0.5, 1.5], 20), None, "regression"),
        (np.arange(100), None, "regression"),
        (np.tile([0, 1], (20, 1)), None, "regression"),
        (np.tile([0, 1, 2], 20), "mae", "regression"),
        (np.tile([3, 5, 8], 20), "accuracy", "classification"),
    ],
)
def test_clear_cases_need_no_warning(y, metric, task):
    assert infer_task(y, metric) == task


@pytest.mark.parametrize(
    ("levels", "task", "words"),
    [([1, 2, 3], "classification", "classes"), ([3, 4, 8], "regression", "quantities")],
)
def test_a_few_whole_numbers_get_a_guess_and_a_warning(levels, task, words):
    with pytest.warns(UserWarning, match=f"taken as {words}. Pass task="):
        assert infer_task(np.tile(levels, 20)) == task
