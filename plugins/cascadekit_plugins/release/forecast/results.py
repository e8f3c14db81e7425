"""The tables, the picture and the page of `cascadekit release predict`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cascadekit import ParameterError, TrainingRecord, fitted_cascade
from cascadekit.cli import support
from cascadekit_plugins.release.forecast.cascade import ReleaseCascade
from cascadekit_plugins.release.forecast.formulations import same_rows
from cascadekit_plugins.release.forecast.held_out import record_of
from cascadekit_plugins.release.units import time_label, time_unit_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cascadekit.report import Report
    from cascadekit_plugins.release.forecast.reading import Measurements

DEFAULT_TIMES = 8
DEFAULT_LEVEL = 0.9
REPORTED_ROWS = 200


def summary(model: ReleaseCascade) -> dict[str, Any]:
    """Describe what the model learned from."""
    weights = fitted_cascade(model).stages_["blend"].weights_
    return {
        "time": model.time_,
        "release": model.target_.names[0],
        "scale": model.scale_,
        "features": [name for name in model.columns_.used if name != model.time_],
        "measured": list(fitted_cascade(model).measured_columns),
        "early": model.early_,
        "rows": model.study_.rows,
        "formulations": model.study_.formulations,
        "groups": model.groups,
        "stages": [name for name, weight in weights.items() if weight],
    }


def facts_of(model: ReleaseCascade) -> dict[str, str]:
    """Describe it for people."""
    about = summary(model)
    time = time_label(model.time_, model.columns_.units.get(model.time_))
    early = (f"{name} (at about {time:.2g})" for name, time in model.early_.items())
    facts = {
        "Time": f"{time}, up to {model.last_time_:.4g}",
        "Release": f"{about['release']} ({model.scale_})",
        "Features": ", ".join(about["features"]),
        "Measured": ", ".join(about["measured"]),
        "Early release": ", ".join(early),
        "Rows": f"{about['rows']:,}, of {about['formulations']:,} formulations",
        "Blended": ", ".join(about["stages"]),
        "Held out": f"whole groups of {model.groups}" if model.groups else "whole profiles",
    }
    return {name: text for name, text in facts.items() if text}


def usable_level(model: ReleaseCascade, asked: float | None) -> float | None:
    """Return the level of the bands. Where nobody asked for one, too few groups mean no bands."""
    try:
        model.check_level(asked or DEFAULT_LEVEL)
    except ParameterError as error:
        if asked:
            raise
        support.note(f"No bands. {error}")
        return None
    return asked or DEFAULT_LEVEL


def held_out(model: ReleaseCascade, given: Measurements) -> pd.DataFrame:
    """Return the training rows that have a release, with their held-out predictions."""
    predicted = record_of(model).held_out()[1][:, 0]
    table = _beside(given.X, {given.y.name: given.y.to_numpy(), "predicted": predicted})
    return table[given.y.notna().to_numpy()]


class Forecast:
    """The predictions for a sheet of new formulations.

    Without `times` they are made at the sheet's own times, or else at measured ones.

    Attributes:
        formulations: The sheet's rows as the model reads them, without the time.
        predictions: The time, the prediction and its bounds. The index is the sheet's row.
        table: Those beside the sheet's own cells.
    """

    def __init__(
        self,
        model: ReleaseCascade,
        sheet: support.Sheet,
        times: Sequence[float] | None,
        level: float | None,
    ) -> None:
        self.model = model
        self.sheet = sheet
        self.level = level
        features = [name for name in model.columns_.names if name != model.time_]
        self.formulations = support.read_columns(model.columns_.select(features), sheet)
        own_times = [name for name in sheet.names if name.casefold() == model.time_.casefold()]
        cells = sheet.verbatim()
        if own_times and times is None:
            rows = self.formulations.assign(**{model.time_: _own_times(model, sheet, own_times[0])})
        else:
            times = _default_times(model) if times is None else times
            rows = self.formulations.loc[sheet.rows.repeat(len(times))]
            rows = rows.assign(**{model.time_: np.tile(times, len(sheet))})
            cells = cells.drop(columns=own_times).loc[rows.index]
            cells[model.time_] = rows[model.time_].to_numpy()
        added = {"predicted": model.predict(rows)}
        if level is not None:
            added["lower"], added["upper"] = model.predict_interval(rows, level).T
        # Every curve starts at zero, so only a time after the last is outside the range.
        checked = rows.assign(**{model.time_: rows[model.time_].clip(lower=model.last_time_)})
        added["outside_range"] = support.outside_range(model, checked).to_numpy()
        if outside := np.count_nonzero(added["outside_range"]):
            support.note(f"{outside:,} of {len(rows):,} rows are outside the training range.")
        self.predictions = rows[[model.time_]].assign(**added)
        self.table = _beside(cells, added)

    def names(self) -> pd.Series:
        """Name each of the sheet's rows: by a column of names, or by its formulation's row."""
        formulation = same_rows(self.formulations)
        features = {name.casefold() for name in self.model.columns_.names}
        for name in (self.model.by, self.sheet.names[0]):
            if name is None or not self.sheet.has(name) or name.casefold() in features:
                continue
            labels = self.sheet.labels(name)
            pairs = pd.DataFrame({"label": labels, "formulation": formulation}).drop_duplicates()
            if labels.notna().all() and pairs["label"].is_unique:
                return labels
        first_rows = self.sheet.rows.to_series().groupby(formulation).transform("first")
        return "Row " + first_rows.astype(str)

    def picture(self) -> Figure:
        """Draw the formulations up to the last time that was asked for."""
        from cascadekit_plugins.release.forecast.plots import plot_forecast

        names = self.names().drop_duplicates()
        times = self.predictions[self.model.time_].unique()
        formulations = self.formulations.loc[names.index]
        return plot_forecast(self.model, formulations, list(names), self.level, times=times)

    def for_people(self, most: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the first predictions, and their formulations, which are too wide to repeat."""
        predictions = self.predictions[:most]
        names = self.names()[predictions.index]
        once = names.drop_duplicates()
        return _named(predictions, names), _named(self.formulations.loc[once.index], once)

    def add_to(self, page: Report) -> None:
        """Add the picture and the numbers."""
        section = page.section("Predicted curves")
        section.figure(self.picture(), "Up to twelve of the new formulations.")
        shown, formulations = self.for_people(REPORTED_ROWS)
        cut = f"The first {REPORTED_ROWS} rows." if len(shown) < len(self.predictions) else ""
        section.table(shown, cut)
        section.table(formulations, "The formulations.")


def _named(table: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """Put the formulations' names in a first column."""
    named = _beside(table, {"formulation": names.to_numpy()})
    return named[[named.columns[-1], *table.columns]]


def _own_times(model: ReleaseCascade, sheet: support.Sheet, name: str) -> pd.Series:
    times = sheet.numbers(name)
    fitted_in = model.columns_.units.get(model.time_)
    if fitted_in and time_unit_of(sheet.unit(name)) != fitted_in:
        support.check_unit(sheet, name, fitted_in)
    return times


def _default_times(model: ReleaseCascade) -> list[float]:
    measured = model.study_.times
    places = np.linspace(0, len(measured) - 1, DEFAULT_TIMES).round().astype(int)
    return measured[np.unique(places)].tolist()


def _beside(table: pd.DataFrame, added: dict[Any, Any]) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    for name, values in added.items():
        while name in table:
            name += "_new"
        table[name] = values
    return table


def report(model: ReleaseCascade, source: str, forecast: Forecast | None) -> Report:
    """Return the page."""
    from cascadekit.report import Report, add_model
    from cascadekit_plugins.release.forecast.plots import plot_held_out

    facts = facts_of(model)
    page = Report("Release prediction", source)
    page.section("Data").facts(facts)
    if forecast is not None:
        forecast.add_to(page)
    section = page.section("Held-out curves")
    section.table(model.held_out_scores(), f"Scores on {facts['Held out']} that were held out.")
    if TrainingRecord(model).has_rows:
        section.figure(plot_held_out(model), "Profiles from the best predicted to the worst.")
    add_model(page, model)
    return page
