"""Models as the user names them: a recipe, a spec or a saved file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cascadekit.errors import ParameterError
from cascadekit.files.names import matches

if TYPE_CHECKING:
    import pandas as pd


def load_model(path: Path, trust: Sequence[str] = ()) -> Any:
    """Open a saved model, with the types that `--trust` named."""
    from cascadekit import load
    from cascadekit.saving.problems import UntrustedError

    try:
        return load(path, trusted=list(trust))
    except UntrustedError as error:
        options = " ".join(f"--trust {name}" for name in error.names)
        raise ParameterError(
            f"{path} uses code that no installed plugin vouches for. If you trust that code and "
            f"whoever made the file, pass {options}"
        ) from error


def recipe_model(name: str, task: str, **settings: Any) -> Any:
    """Return the model of a registered recipe."""
    from cascadekit_registry import active_registry

    return active_registry().load("recipe", name)(task=task, **settings)


def spec_model(path: Path, **settings: Any) -> Any:
    """Return the cascade, or the builder of one, that a spec describes.

    Each of `settings` that is not None takes the place of the spec's own.
    """
    from cascadekit import Cascade, CascadeBuilder, from_spec

    model = from_spec(path)
    if not isinstance(model, Cascade | CascadeBuilder):
        model = Cascade().add("model", model)
    known = model.get_params(deep=False)
    return model.set_params(**{k: v for k, v in settings.items() if v is not None and k in known})


def columns_named(model: Any, names: Sequence[str]) -> list[str]:
    """Return those of a table's columns that a model's stages ask for by name."""
    asked = (c for node in getattr(model, "stages", None) or () for c in _columns(node))
    return [name for c in asked if isinstance(c, str) for name in matches(names, c)]


def counts_columns(model: Any) -> bool:
    """Tell whether some stage asks for a column by its position."""
    nodes = getattr(model, "stages", None) or ()
    return any(not isinstance(column, str) for node in nodes for column in _columns(node))


def _columns(node: Any) -> Sequence[Any]:
    return getattr(node, "columns", None) or ()


def outside_range(model: Any, X: pd.DataFrame) -> pd.Series:
    """For each row, name the columns whose value lies beyond all that the model was fitted on.

    A label that training never saw counts too. A row within the range gets an empty text.
    """
    import numpy as np
    import pandas as pd

    from cascadekit import fitted_cascade

    cascade = fitted_cascade(model)
    seen, asked = cascade.folded_.data.X.dense(), cascade.table(X).dense()
    # An unseen label has a code below all others.
    low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
    slack = 1e-12 * np.maximum(np.abs(low), np.abs(high))  # A spreadsheet keeps 15 digits.
    outside = ~((asked >= low - slack) & (asked <= high + slack) | np.isnan(asked))
    names, marks = np.array(cascade.columns_.names), np.full(len(X), "", dtype=object)
    for row in np.flatnonzero(outside.any(axis=1)):
        marks[row] = ", ".join(names[outside[row]])
    return pd.Series(marks, X.index, dtype=str)
