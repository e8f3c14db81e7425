"""The tables, the picture and the page of `cascadekit release predict`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, ParameterError, TrainingRecord, fitted_cascade
from cascadekit.cli import support
from cascadekit_plugins.release.forecast.cascade import ReleaseCascade
from cascadekit_plugins.release.forecast.formulations import same_rows
from cascadekit_plugins.release.forecast.held_out import record_of
from cascadekit_plugins.release.units import SECONDS, TIME_WORDS, time_label, time_unit_of, words_of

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


def facts_of(model: ReleaseCascade, roles: Mapping[str, str]) -> dict[str, str]:
    """Describe it for people. `roles` says where a sheet had each thing."""
    about = summary(model)
    time = time_label(model.time_, model.columns_.units.get(model.time_))
    early = (f"{name} (at about {time:.2g})" for name, time in model.early_.items())
    facts = {
        "Time": f"{roles.get('Time', time)}; up to {model.last_time_:.4g}",
        "Release": roles.get("Release", about["release"]),
        "Scale": model.scale_,
        "Batch": model.by or "",
        "Unit": roles.get("Unit", ""),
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

    Without `times` they are made at the sheet's own times, or else at measured ones. `time`
    and `by` name its columns of times and of names, and `time_unit` is that of the times given.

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
        time: str | None = None,
        time_unit: str | None = None,
        by: str | None = None,
    ) -> None:
        self.by = by and sheet.find(by)
        self.model = model
        self.sheet = sheet
        self.level = level
        features = [name for name in model.columns_.names if name != model.time_]
        self.formulations = support.read_columns(model.columns_.select(features), sheet)
        own_times = sheet.find(time) if time else _time_column(model, sheet)
        cells = sheet.verbatim()
        if own_times and times is None:
            label, rows = own_times, self.formulations
            asked = sheet.numbers(own_times).to_numpy(float)
            written = f"({sheet.unit(own_times)})" if sheet.unit(own_times) else own_times
            factor = _to_model_unit(model, time_unit_of(written, time_unit), bool(time_unit))
        else:
            factor = _to_model_unit(model, time_unit, required=True)
            times = list(_default_times(model) / factor) if times is None else times
            label = model.time_ if factor == 1 else f"time ({time_unit})"
            rows = self.formulations.loc[sheet.rows.repeat(len(times))]
            asked = np.tile(times, len(sheet))
            cells = cells.drop(columns=own_times or []).loc[rows.index].assign(**{label: asked})
        rows = rows.assign(**{model.time_: asked * factor})
        self.times = np.unique(asked * factor)
        added = {"predicted": model.predict(rows)}
        if level is not None:
            added["lower"], added["upper"] = model.predict_interval(rows, level).T
        # Every curve starts at zero, so only a time after the last is outside the range.
        checked = rows.assign(**{model.time_: rows[model.time_].clip(lower=model.last_time_)})
        added["outside_range"] = support.outside_range(model, checked).to_numpy()
        if outside := np.count_nonzero(added["outside_range"]):
            support.note(f"{outside:,} of {len(rows):,} rows are outside the training range.")
        if self.times.max(initial=0) > model.last_time_:
            support.note("After the last time of training, the curves stay level.")
        self.predictions = pd.DataFrame({label: asked, **added}, rows.index)
        self.table = _beside(cells, added)

    def names(self) -> pd.Series:
        """Name each of the sheet's rows: by a column of names, or by its formulation's row."""
        formulation = same_rows(self.formulations)
        features = {name.casefold() for name in self.model.columns_.names}
        spare = [name for name in self.sheet.names if name.casefold() not in features]
        declared = [name for name in (self.by, self.model.by) if name and self.sheet.has(name)]
        in_words = [
            name for name in spare if self.sheet.labels(name).str.contains(r"[^\W\d]").all()
        ]
        # Of a batch and its site, the batch has more names.
        in_words.sort(key=lambda name: -self.sheet.labels(name).nunique())
        for name in (*declared, *in_words, *set(spare) & {self.sheet.names[0]}):
            labels = self.sheet.labels(name)
            pairs = pd.DataFrame({"label": labels, "formulation": formulation}).drop_duplicates()
            if labels.notna().all() and pairs["label"].is_unique:
                return labels
            if name == self.by:
                raise DataError(f"Column {name!r} of --by does not name each formulation.")
        first_rows = self.sheet.rows.to_series().groupby(formulation).transform("first")
        return "Row " + first_rows.astype(str)

    def picture(self) -> Figure:
        """Draw the formulations up to the last time that was asked for."""
        from cascadekit_plugins.release.forecast.plots import plot_forecast

        names = self.names().drop_duplicates()
        formulations = self.formulations.loc[names.index]
        return plot_forecast(self.model, formulations, list(names), self.level, times=self.times)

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


def _time_column(model: ReleaseCascade, sheet: support.Sheet) -> str | None:
    """Find the model's column of times in a sheet, where it may have another unit."""

    def stem(name: str) -> set[str]:
        return {"time" if word in TIME_WORDS else word for word in words_of(name)}

    features = set(model.columns_.names) - {model.time_}
    for name in sheet.names:
        # A lone letter, such as S, is more often a factor than a unit.
        is_spelt_out = len(name) > 1 or name.casefold() == model.time_.casefold()
        if is_spelt_out and name not in features and stem(name) == stem(model.time_):
            return name
    return None


def _to_model_unit(model: ReleaseCascade, unit: str | None, required: bool) -> float:
    """Return what turns times in `unit` into the model's."""
    learned = time_unit_of(model.columns_.units.get(model.time_) or model.time_)
    if unit and learned:
        return SECONDS[unit] / SECONDS[learned]
    if unit and required:
        raise DataError(
            "The model does not know its unit of time, so --time-unit cannot convert to it. Give "
            "the times in the unit that it learned from, or learn again with --time-unit."
        )
    return 1.0


def _default_times(model: ReleaseCascade) -> Array:
    measured = model.study_.times
    places = np.linspace(0, len(measured) - 1, DEFAULT_TIMES).round().astype(int)
    return measured[np.unique(places)]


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

    facts = facts_of(model, {})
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
