import io

import numpy as np
import pandas as pd
import pytest

from benchmarks.studies import permeation
from cascadekit import DataError, ParameterError
from cascadekit_plugins.release import (
    correct_for_sampling,
    fit_permeation,
    fit_profiles,
    plot_permeation,
    summarize_units,
)

T = permeation.HOURS
SAMPLES = pd.DataFrame({"time": [2, 1, 3], "release": [20.0, 10, 30]})


def steady_state(amounts):
    return fit_permeation(pd.DataFrame({"time": T, "release": amounts})).iloc[0]


@pytest.mark.parametrize("lag", [1, 2, 4, 12])
def test_a_simulated_cell_gives_back_its_flux_lag_and_diffusivity(lag):
    assert permeation.errors(permeation.simulate(lag), lag, 0, 1).abs().max().max() < 0.015


def test_an_assay_error_of_2_percent_leaves_the_typical_cell_within_3_percent():
    errors = permeation.errors(permeation.simulate(2), 2, noise=0.02, cells=30)
    assert errors.abs().median().max() < 0.03


def test_what_earlier_samples_took_is_added():
    amounts = correct_for_sampling(SAMPLES, volume=5, sample_volume=1)["amount"]
    assert amounts.tolist() == [110, 50, 180]
    in_receptor = SAMPLES.rename(columns={"release": "Q (mg)"})
    corrected = correct_for_sampling(in_receptor, release="Q (mg)", volume=5, sample_volume=1)
    assert corrected["amount (mg)"].tolist() == [22, 10, 36]


def test_a_curve_that_is_no_membranes_gets_the_textbook_line():
    row = steady_state(7 * np.maximum(T - 2.5, 0))
    assert (row["flux"], row["lag_time"], row["method"]) == (
        pytest.approx(7),
        pytest.approx(2.5),
        "line",
    )
    burst = steady_state(7 * T + 14)
    assert (burst["lag_time"], burst["note"]) == (pytest.approx(-2), "no lag")


def test_points_after_the_donor_runs_low_are_left_out():
    row = steady_state(np.minimum(7 * np.maximum(T - 1, 0), 80 + 0.1 * T))
    assert (row["flux"], row["last_time"]) == (pytest.approx(7), 12)
    assert row["note"] == "the flux falls later on"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("amounts", [0 * T, 50 - T, np.where(T > 20, 5, 0), np.minimum(T, 0.6)])
def test_a_cell_without_a_steady_state_says_so(amounts):
    assert steady_state(amounts)["note"]


@pytest.mark.parametrize(
    ("amounts", "why"),
    [
        ([0.1, 0.2, 0.4, 2.4, 4.8, 6.5], "steady state not reached"),
        ([0, 0, 0.01, 0.1, 0.9, 4], "steady state not reached"),
        ([5, 8, 9.5, 10.2, 10.5, 10.6], "falls from the start"),
        ([1, 3, 1, 3, 1, 3], "scatter"),
    ],
)
def test_a_flux_without_support_is_left_empty_until_a_window_is_given(amounts, why):
    cell = pd.DataFrame({"time": range(1, 7), "release": amounts})
    row = fit_permeation(cell).iloc[0]
    assert np.isnan([row["flux"], row["lag_time"]]).all()
    assert why in row["note"]
    if why != "scatter":
        row = fit_permeation(cell, window=(4, 6)).iloc[0]
        assert row["flux"] == pytest.approx(np.polyfit([4, 5, 6], amounts[3:], 1)[0])
    assert "3 times in the window" in fit_permeation(cell, window=(5, 9))["note"][0]


def test_cells_of_one_formulation_are_averaged_and_drawn():
    table = pd.concat(
        pd.DataFrame({"cell": flux, "Hours": T, "Q (µg)": 2 * flux * np.maximum(T - 1, 0)})
        for flux in (4, 6)
    )
    cells = fit_permeation(table, "Hours", "Q (µg)", unit="cell", area=2, donor=100)
    row = summarize_units(cells).iloc[0]
    assert list(row[["flux", "flux_sd", "permeability"]]) == pytest.approx([5, 2**0.5, 0.05])
    assert cells.attrs["units"]["flux"] == "µg/cm²/h"
    figure = plot_permeation(table, cells)
    figure.savefig(io.BytesIO())
    np.testing.assert_allclose(
        figure.axes[0].lines[-1].get_xydata(), [[1, 0], [24, 115]], atol=1e-9
    )


def test_what_would_give_a_wrong_amount_is_refused():
    with pytest.raises(DataError, match="time 1 has no value"):
        correct_for_sampling(SAMPLES.replace(10.0, np.nan), volume=5, sample_volume=1)
    with pytest.raises(DataError, match="occurs twice in one cell"):
        correct_for_sampling(pd.concat([SAMPLES] * 2), volume=5, sample_volume=1)
    with pytest.raises(ParameterError, match="at most `volume`"):
        correct_for_sampling(SAMPLES, volume=5, sample_volume=200)
    with pytest.raises(ParameterError, match="needs the flux per area"):
        fit_permeation(SAMPLES, donor=10)
    with pytest.raises(ParameterError, match="per area already"):
        fit_permeation(SAMPLES.set_axis(["time", "ug/cm2"], axis=1), release="ug/cm2", area=2)
    for fit in (fit_profiles, fit_permeation):
        with pytest.raises(DataError, match="holds concentrations"):
            fit(SAMPLES.set_axis(["time", "C (mg/L)"], axis=1), release="C (mg/L)")
