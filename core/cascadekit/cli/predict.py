"""`cascadekit predict`: a saved model's predictions beside the rows of a table."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, OUTPUT, Reading
from cascadekit.text import counted, listed

if TYPE_CHECKING:
    import pandas as pd

TYPED_FORMATS = (".parquet", ".xlsx")
OUTSIDE = "outside_range"


def _level(context: click.Context, parameter: click.Parameter, level: float | None) -> float | None:
    if level is None or 0 < level < 1:
        return level
    if 50 <= level < 100:
        return level / 100
    raise click.BadParameter(f"{level:g} is no level, such as 0.9 or 90.")


@click.command()
@click.argument("saved", metavar="MODEL", type=INPUT)
@click.argument("data", type=INPUT)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    metavar="FILE",
    help="A .csv, .tsv, .xlsx or .parquet file. By default, CSV is printed.",
)
@click.option(
    "--interval",
    type=float,
    is_flag=False,
    flag_value=0.9,
    callback=_level,
    metavar="[LEVEL]",
    help="Add bounds that hold this share of true values.  [default level: 0.9]",
)
@support.json_option
@support.trust_option
@support.reading_options
def predict(
    saved: Path,
    data: Path,
    output: Path | None,
    interval: float | None,
    as_json: bool,
    trust: tuple[str, ...],
    reading: Reading,
) -> None:
    """Predict each row of a table with a saved model.

    The table's own columns are kept. The column outside_range names the features in which a row
    lies beyond the training rows: there the model extrapolates, and intervals do not hold.

    \b
    Examples:
      cascadekit predict strength.cascade planned.csv
      cascadekit predict strength.cascade planned.xlsx --interval 0.9 -o predicted.csv
    """
    from cascadekit import fitted_cascade

    model = support.load_model(saved, trust)
    sheet = reading.open(data)
    cascade = fitted_cascade(model)
    X = support.features_for(cascade, sheet)
    support.note(f"Predicting by {cascade.task} from {listed(cascade.columns_.used, 100)}.")
    added = _predictions(model, cascade.target_, X, interval)
    added[OUTSIDE] = cascade.outside_range(X)
    _note_rows(added[OUTSIDE] != "", f"Outside the training range (see {OUTSIDE})")
    _note_rows(X.isna().any(axis=1), "Predicted despite empty cells")
    table = sheet.verbatim()
    if output and output.suffix.lower() in TYPED_FORMATS:
        support.write_table(_beside(_typed(table, sheet), added), output)
    elif output or not as_json:
        support.write_table(_beside(table, added), output, sheet.bare_columns())
    if output:
        support.note(f"Wrote {counted(len(table), 'row')} to {output}.")
    if as_json:
        about = {"task": cascade.task, "features": list(X.columns), "level": interval}
        support.print_json(about | {"rows": _beside(_typed(table, sheet), added)})


def _typed(table: pd.DataFrame, sheet: support.Sheet) -> pd.DataFrame:
    """Return the cells as written, but as numbers, dates or durations where that loses nothing."""
    import pandas as pd

    from cascadekit.io.grid import LONG_INTEGER

    typed = table.copy(deep=False)
    for name, column in sheet.readable_columns().items():
        if column.dtype.kind == "O" or name in sheet.units:
            continue
        # A column has one zone, and its cells may each have their own offset.
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            continue
        if column.dtype.kind in "iuf":
            huge = table[name][column.abs() >= 1e15]
            if any(LONG_INTEGER.fullmatch(str(cell).strip()) for cell in huge):
                continue
        typed[name] = column
    return typed


def _beside(table: pd.DataFrame, added: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, values in added.items():
        while name in table or name in columns:
            name += "_new"
        columns[name] = values
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1)


def _predictions(model: Any, target: Any, X: pd.DataFrame, level: float | None) -> dict[str, Any]:
    if target.classes is not None:
        if level is not None:
            raise click.UsageError("--interval is for regression. Classes get probabilities.")
        columns = {"predicted_class": model.predict(X)}
        if hasattr(model, "predict_proba"):
            for name, shares in zip(target.names, model.predict_proba(X).T, strict=True):
                columns[f"probability_{name}"] = shares
        return columns
    predicted = model.predict(X).reshape(len(X), -1)
    columns = {}
    if level is not None:
        with support.progress("Finding intervals"):
            bounds = model.predict_interval(X, level).reshape(len(X), -1, 2)
    for j, name in enumerate(target.names):
        columns[f"predicted_{name}"] = predicted[:, j]
        if level is not None:
            columns[f"lower_{name}"], columns[f"upper_{name}"] = bounds[:, j].T
    return columns


def _note_rows(marked: Any, what: str) -> None:
    if marked.any():
        rows = listed(marked.index[marked], 5)
        support.note(f"{what}: {marked.sum():,} of {counted(len(marked), 'row')} ({rows}).")
