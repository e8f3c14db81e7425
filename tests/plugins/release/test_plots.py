import io

import numpy as np
import pandas as pd
import pytest

from cascadekit import DataError
from cascadekit_plugins.release import fit_profiles, plot_fits, plot_profiles, plot_ranking

T = np.array([1, 2, 4, 8.0])
ODD = r"_$\frac$"
TABLE = pd.DataFrame(
    {"id": [ODD] * 4 + ["b"] * 4, "time": [*T, *T], "release": [*10 * T, *30 * T**0.5]}
)


@pytest.fixture(scope="module")
def fits():
    return fit_profiles(TABLE, by="id", models=["zero_order", "higuchi"])


def test_each_panel_shows_its_own_points_and_best_curve(fits):
    figure = plot_fits(TABLE, fits, top=1)
    figure.savefig(io.BytesIO())
    assert [ax.get_title() for ax in figure.axes] == [f"id {ODD}", "id b"]
    points, curve = figure.axes[1].lines
    np.testing.assert_allclose(points.get_ydata(), 30 * T**0.5)
    np.testing.assert_allclose(curve.get_ydata(), 30 * curve.get_xdata() ** 0.5)
    with pytest.raises(DataError, match="no profile 'c'"):
        plot_fits(TABLE, fits, ["c"])


def test_names_stay_text_in_the_legend():
    figure = plot_profiles(TABLE, by="id")
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == [ODD, "b"]


def test_the_ranking_shows_mean_weights(fits):
    assert [bar.get_width() for bar in plot_ranking(fits).axes[0].patches] == pytest.approx(
        [0.5] * 2
    )
