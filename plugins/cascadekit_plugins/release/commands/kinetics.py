"""The tables and the page of `cascadekit release fit`."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cascadekit_plugins.release.batches import (
    OF_PERMEATION,
    batch_columns,
    batch_numbers,
    summarize_units,
)
from cascadekit_plugins.release.commands.source import SheetProfiles
from cascadekit_plugins.release.summaries import LEVELS

if TYPE_CHECKING:
    from cascadekit.report import Report

# Columns of dicts by parameter, and what each adds before a parameter's name in a flat table.
BY_PARAMETER = {
    "parameters": "parameter",
    "standard_errors": "se",
    "parameters_sd": "sd",
    "parameter_units": "unit",
}
NO_MDT = "no mdt: [^;]*"


class Kinetics:
    """A table's fits, with the means of its batches and the flux of its cells where they apply.

    With `flux_only`, people are shown the steady state alone, and no models of release.
    """

    def __init__(
        self, source: SheetProfiles, fits: pd.DataFrame, cells: pd.DataFrame | None, flux_only: bool
    ) -> None:
        self.flux_only = flux_only
        self.table = source.table
        self.roles = source.roles()
        self.fits = fits
        self.cells = cells
        self.about = fits.attrs
        self.models = fits["model"].nunique()
        self.batches = None if self.about["unit"] is None else summarize_units(fits)
        self.rows = fits if self.batches is None else self.batches
        self.by = batch_columns(fits)
        # For each fit, its place in `rows`.
        self.place = batch_numbers(fits) * self.models + np.arange(len(fits)) % self.models

    def record(self, top: int | None) -> dict[Hashable, Any]:
        """Return every number, for JSON: of all models, or of the `top` ones."""
        kept = np.ones(len(self.rows), bool)
        if top is not None:
            kept = self.rows.index.isin(self._best(top).index)
        record = {**self.about, "roles": self.roles, "fits": self.fits[kept[self.place]]}
        if self.batches is not None:
            record["batches"] = self.batches[kept]
        if self.cells is not None:
            record |= {"permeation": self.cells, "permeation_units": self.cells.attrs["units"]}
            if self.batches is not None:
                record["permeation_batches"] = summarize_units(self.cells)
        return record

    def every_fit(self) -> pd.DataFrame:
        """Return a flat row for each profile and model."""
        return self._flat(self.fits, self.cells)

    def every_batch(self) -> pd.DataFrame:
        """Return a flat row for each batch and model."""
        assert self.batches is not None
        return self._flat(self.batches, None if self.cells is None else summarize_units(self.cells))

    def _flat(self, fits: pd.DataFrame, cells: pd.DataFrame | None) -> pd.DataFrame:
        parts = {name: pd.DataFrame(list(fits[name])) for name in BY_PARAMETER if name in fits}
        columns = {
            f"{BY_PARAMETER[kind]}_{name}": part[name]
            for name in parts["parameters"]
            for kind, part in parts.items()
            if name in part
        }
        if cells is not None:
            for name in cells.columns.difference([*self.about["by"], "units"], sort=False):
                label = name if name.removesuffix("_sd") in OF_PERMEATION[:-1] else f"flux_{name}"
                columns[label] = cells[name].to_numpy().repeat(self.models)
        flat = fits.drop(columns=list(parts)).assign(**columns)
        return flat.assign(time_unit=self.about["time_unit"]) if self.about["time_unit"] else flat

    def facts(self) -> dict[str, Any]:
        """Say what was fitted."""
        fits = self.fits
        facts = {
            **self.roles,
            "Scale": self.about["scale"],
            "Profiles": f"{len(fits) // self.models}",
            "Models": f"{self.models}; {(fits['error'] != '').sum()} of {len(fits)} fits failed",
            "After ±": "the standard error",
        }
        if self.batches is not None:
            facts["After ±"] = "the SD over a batch's units, each fitted by itself"
        if self.flux_only:
            del facts["Models"]
        elif "size" not in fits and any("D" in values for values in fits["parameters"]):
            facts["Fick's D"] = "divided by the squared radius or half-thickness: give --size"
        return facts

    def tables(self, top: int | None, all_columns: bool) -> dict[str, pd.DataFrame]:
        """Return what people read first, by heading."""
        tables = {}
        if self.cells is not None:
            tables["Steady state"] = self._steady_state(self.cells, all_columns)
        if self.flux_only:
            return tables
        count = len(self.rows) // self.models
        if top is None and count == 1:
            top = self.models if all_columns else 5
        elif top is None:
            top = 3 if count <= 20 else 1
        rows = self.rows
        tables |= {
            "Best fits": self._best_fits(self._best(top), all_columns),
            "Parameters": self._parameters(self._best(top)),
            "Profiles": self._profiles(rows.iloc[:: self.models], all_columns),
        }
        if all_columns and count > 1 and self.models > 1:
            scores = rows.assign(best=rows["rank"] == 1, weight=rows["weight"].fillna(0))
            summary = scores.groupby("model", as_index=False).agg(
                times_best=("best", "sum"),
                mean_weight=("weight", "mean"),
                median_r2=("r2", "median"),
            )
            tables["Models"] = summary.sort_values("mean_weight", ascending=False).round(4)
        if len(failed := self.fits[self.fits["error"] != ""]):
            grouped = failed.groupby("error", sort=False, as_index=False)
            tables["Failed fits"] = grouped.agg(
                models=("model", lambda names: ", ".join(names.unique())), fits=("model", "size")
            )
        return tables

    def _best(self, top: int) -> pd.DataFrame:
        rows = self.rows.assign(_profile=np.arange(len(self.rows)) // self.models)
        fitted = rows[rows["parameters"].map(_is_complete)]
        ordered = fitted.sort_values(["_profile", "rank", "r2"], ascending=[True, True, False])
        return ordered.groupby("_profile").head(top)

    def _best_fits(self, best: pd.DataFrame, all_columns: bool) -> pd.DataFrame:
        scores = ["sse", "r2_adj", "aicc"] if all_columns and self.batches is None else ["r2"]
        levels = LEVELS if all_columns else ("t50", "t80")
        shown = best[[*self.by, "rank", "model", "weight", *scores]]
        time_unit = self.about["time_unit"]
        return shown.assign(
            rank=best["rank"].astype("Int64"),
            weight=best["weight"].round(3),
            **{_with_unit(name, time_unit): self._level(best, name) for name in levels},
        )

    def _level(self, best: pd.DataFrame, name: str) -> list[str]:
        """Write a time such as T80. It stays empty for a model in which it has no meaning."""
        reached = self.fits[name].notna().groupby(self.place).sum()
        missed = self.fits["note"].str.contains(name).groupby(self.place).sum()
        words = _in_words(best, name)
        for j, row in enumerate(best.index):
            if missed[row] and reached[row]:
                words[j] = f"{reached[row]} of {reached[row] + missed[row]} reach it"
            elif missed[row]:
                words[j] = "not reached"
        return words

    def _parameters(self, best: pd.DataFrame) -> pd.DataFrame:
        spreads = best["standard_errors" if self.batches is None else "parameters_sd"]
        words = map(_constants, best["parameters"], spreads, best["parameter_units"])
        if self.batches is None:
            notes = best["note"].str.replace(r"^[^;]*not reached(; )?", "", regex=True)
            notes = notes.str.replace(f"(; )?{NO_MDT}", "", regex=True)
        else:
            notes = np.where(best["possible"], "", "a curve falls or goes below zero")
        return best[[*self.by, "model"]].assign(parameters=list(words), note=notes)

    def _profiles(self, rows: pd.DataFrame, all_columns: bool) -> pd.DataFrame:
        """Return what comes from the measurements, and so is the same for all models."""
        headers = {
            "mdt": _with_unit("mdt", self.about["time_unit"]),
            "dissolution_efficiency": "efficiency (%)",
            "peppas_n": "peppas_n",
            "peppas_k": _with_unit("peppas_k", self.about["peppas_k_unit"]),
            "peppas_r2": "peppas_r2",
        }
        if not all_columns:
            headers = {name: headers[name] for name in ("mdt", "peppas_n")}
        elif self.about["scale"] == "amount":
            del headers["dissolution_efficiency"]
        shown = rows[[*self.by, "points" if self.batches is None else "units"]]
        words = {header: _in_words(rows, name) for name, header in headers.items()}
        reasons = self.fits["note"].str.extract(f"({NO_MDT})")[0].groupby(self.place).first()
        return shown.assign(**words, mechanism=rows["mechanism"], note=reasons.fillna(""))

    def _steady_state(self, cells: pd.DataFrame, all_columns: bool) -> pd.DataFrame:
        units = cells.attrs["units"]
        rows = cells if self.batches is None else summarize_units(cells)
        words = {
            _with_unit(name, units.get(name)): _in_words(rows, name)
            for name in OF_PERMEATION
            if name == "flux" or rows[name].notna().any()
        }
        if self.batches is None:
            more = rows[["method"] * all_columns + ["first_time", "last_time", "note"]]
            return pd.concat([rows[self.by].assign(**words), more], axis=1)
        return rows[[*self.by, "units"]].assign(**words, note=rows["note"])

    def report(self, source: str, top: int | None) -> "Report":
        """Return the page."""
        from cascadekit.report import Report
        from cascadekit_plugins.release import plots

        page = Report("Release kinetics", source)
        page.section("Data").facts(self.facts())
        caption = "Measured points and the best models."
        if self.batches is not None:
            caption = "Each batch's mean and SD, and the best models."
        if len(self.rows) > plots.MOST_PANELS * self.models:
            caption += f" The first {plots.MOST_PANELS} are shown."
        curves = page.section("Curves")
        if self.cells is not None:
            figure = plots.plot_permeation(self.table, self.cells)
            curves.figure(figure, "Cumulative amounts, and the line of the steady state.")
        if not self.flux_only:
            curves.figure(plots.plot_fits(self.table, self.fits), caption)
        if self.models > 1 and not self.flux_only:
            curves.figure(plots.plot_ranking(self.rows), "How well the data support each model.")
        for heading, table in self.tables(top, all_columns=True).items():
            page.section(heading).table(table)
        return page


def _is_complete(parameters: Mapping[str, float]) -> bool:
    return bool(parameters) and not np.isnan([*parameters.values()]).any()


def _with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def _plus_minus(value: float, spread: float) -> str:
    return f"{value:.4g}" if np.isnan(spread) else f"{value:.4g} ± {spread:.2g}"


def _in_words(rows: pd.DataFrame, name: str) -> list[str]:
    """Write a column, with its SD if the table has one."""
    spreads = rows.get(f"{name}_sd", np.full(len(rows), np.nan))
    return [
        "" if np.isnan(value) else _plus_minus(value, spread)
        for value, spread in zip(rows[name], spreads, strict=True)
    ]


def _constants(
    values: Mapping[str, float], spreads: Mapping[str, float], units: Mapping[str, str]
) -> str:
    return ", ".join(
        f"{name} = {_plus_minus(value, spreads[name])} {units.get(name, '')}".rstrip()
        for name, value in values.items()
    )
