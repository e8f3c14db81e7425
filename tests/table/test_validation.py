import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cascadekit import Cascade, DataError, Encoder
from cascadekit.table.queries import query_table
from cascadekit.table.validation import training_table
from tests.spies import FITS, Spy, linear_data


@pytest.fixture
def messy():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "dose": random.normal(size=60),
            "polymer": random.choice(["PLA", "PCL", "PLGA"], 60),
            "grade": pd.Categorical(random.choice([1, 2], 60)),
            "sterile": random.random(60) < 0.5,
            "batch": pd.array(random.integers(0, 9, 60), dtype="Int64"),
            "checked": pd.array(random.random(60) < 0.5, dtype="boolean"),
            "made": pd.date_range("2020-01-01", periods=60),
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    y = 2 * frame["dose"] + 5 * (frame["polymer"] == "PCL") + 0.1 * random.normal(size=60)
    frame.loc[[3, 9], ["batch", "checked"]] = pd.NA
    frame.loc[[5], "grade"] = np.nan
    return frame, y


def model():
    first = Cascade().add("mrm", "mrm").add("knn", "knn").add("tree", "tree")
    return first.add("top", "mrm", ["mrm", "knn", "tree"])


def test_a_frame_as_it_comes_is_fitted_and_predicted(messy):
    frame, y = messy
    fitted = model().fit(frame, y)
    assert fitted.score(frame, y) > 0.98
    strange = frame[:2].assign(polymer=["never seen", None], dose=np.nan)
    assert np.isfinite(fitted.predict(strange)).all()


@pytest.mark.parametrize("index", [np.arange(60)[::-1], np.zeros(60), [f"r{i}" for i in range(60)]])
def test_the_index_and_the_order_of_columns_do_not_matter(messy, index):
    frame, y = messy
    expected = model().fit(frame, y).predict(frame)
    fitted = model().fit(frame.set_axis(index), y.set_axis(index))
    np.testing.assert_array_equal(fitted.predict(frame.iloc[:, ::-1].assign(note="x")), expected)
    with pytest.raises(DataError, match="lacks 'polymer'"):
        fitted.predict(frame.drop(columns="polymer"))


def test_polars_gives_the_result_of_pandas(messy):
    frame, y = messy[0].drop(columns="grade"), messy[1]
    ours = model().fit(pl.from_pandas(frame), pl.Series(y)).predict(pl.from_pandas(frame))
    np.testing.assert_allclose(ours, model().fit(frame, y).predict(frame))


def test_names_and_dtypes_reach_a_column_transformer(messy):
    frame, y = messy
    seen = []

    class Looking(Ridge):
        def fit(self, X, y):
            seen.append(X.dtypes)
            return super().fit(X[["first"]], y)

        def predict(self, X):
            return super().predict(X[["first"]])

    by_name = make_column_transformer((OneHotEncoder(), ["polymer"]), ("passthrough", ["first"]))
    first = Cascade().add("first", "mrm", columns="dose")
    assert (
        first.add("b", make_pipeline(by_name, Ridge()), "first").fit(frame, y).score(frame, y) > 0.9
    )
    first.add("b", Looking(), "first").fit(frame, y)
    assert seen[0].to_dict() == {**frame.dtypes, "first": np.float64}


def test_a_fed_column_never_hides_one_of_the_table():
    X, y = linear_data()
    frame = pd.DataFrame(X, columns=["i", "a", "b"])
    Cascade().add("a", "ridge").add("top", Spy(), "a").fit(frame, y)
    assert list(FITS["spy"][0]["X"]) == ["i", "a", "b", "a_"]
    np.testing.assert_array_equal(FITS["spy"][0]["X"]["a"], frame["a"])


def test_encodings_come_from_the_training_rows_alone():
    table = training_table(pd.DataFrame({"x": [1, 3, np.nan, 100], "c": ["b", "a", None, "z"]}))
    encoder = Encoder(table.take(np.arange(3)))
    assert encoder.names == ("x", "c=a", "c=b", "c=missing")
    expected = [[1, 0, 1, 0], [3, 1, 0, 0], [2, 0, 0, 1], [100, 0, 0, 0]]
    np.testing.assert_array_equal(encoder(table), expected)


def test_a_label_read_back_as_a_number_is_the_same_label():
    columns = training_table(pd.DataFrame({"c": ["1", "2", "x"] * 2})).columns
    assert query_table(pd.DataFrame({"c": [2.0, 1.0]}), columns, "").values[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"c": [1.0, "<0.1", 2.0]}), "Row 1 of column 'c' holds '<0.1'"),
        (pd.DataFrame([[1, 2]] * 3, columns=["a", "a"]), "two columns named 'a'"),
        (pd.DataFrame(index=range(3)), "no columns"),
    ],
)
def test_an_unclear_frame_is_refused(frame, message):
    with pytest.raises(DataError, match=message):
        model().fit(frame, [1, 2, 3])


def test_text_in_a_number_column_is_refused_at_prediction(messy):
    frame, y = messy
    with pytest.raises(DataError, match="Row 1 of column 'dose' holds 'high', which is not"):
        model().fit(frame, y).predict(frame[:2].assign(dose=[1.0, "high"]))


def test_sparse_input_reaches_the_stages_that_take_it():
    X, y = linear_data()
    Cascade().add("a", "ridge").add("b", "knn").add("top", Sparse(), ["a", "b"]).fit(
        sparse.csr_matrix(X), y
    )
    assert Sparse.shapes == [(60, 5)]


class Sparse(Ridge):
    shapes = ()

    def fit(self, X, y):
        Sparse.shapes = [X.shape] * sparse.issparse(X)
        return super().fit(X, y)


def test_the_callers_arrays_are_neither_kept_nor_changed():
    X, y = linear_data()
    given = X.copy()
    fitted = Cascade().add("a", LinearRegression(copy_X=False)).add("b", "knn", "a").fit(given, y)
    np.testing.assert_array_equal(given, X)
    expected = fitted.predict(X)
    given[:] = 0
    np.testing.assert_array_equal(fitted.predict(X), expected)


def test_arrow_columns_and_periods_give_the_plain_result(messy):
    frame, y = messy[0][["dose", "polymer", "made"]], messy[1]
    other = frame.convert_dtypes(dtype_backend="pyarrow").assign(
        made=frame["made"].dt.to_period("D")
    )
    np.testing.assert_allclose(
        model().fit(other, y).predict(other), model().fit(frame, y).predict(frame)
    )
