"""What a plain scikit-learn estimator is given of a table."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from attrs import define, evolve, field
from scipy import sparse

from cascadekit.adapters import boosters, constraints, traits
from cascadekit.arrays import Index
from cascadekit.encoding.block import Form
from cascadekit.encoding.encoder import Encoder
from cascadekit.errors import DataError
from cascadekit.stages.context import Training
from cascadekit.stages.learner import explained_for, supervision_for
from cascadekit.stages.stage import Stage
from cascadekit.stages.standardized import Standardized
from cascadekit.state import SavedState, State
from cascadekit.table.columns import Columns, read_names
from cascadekit.table.table import Table

Route = Literal["untouched", "documents", "frozen", "matrix", "frame"]
ROUTES = ("untouched", "documents", "frozen", "matrix", "frame")

_TREES = (
    "sklearn.tree.BaseDecisionTree",
    "sklearn.ensemble._forest.BaseForest",
    "sklearn.ensemble._gb.BaseGradientBoosting",
)
_TREES_BY_DEFAULT = (
    "sklearn.ensemble._bagging.BaseBagging",
    "sklearn.ensemble._weight_boosting.BaseWeightBoosting",
)
_PENALISED_LINES = (
    "sklearn.linear_model.ElasticNet",
    "sklearn.linear_model.LogisticRegression",
    "sklearn.linear_model.Ridge",
    "sklearn.linear_model.RidgeClassifier",
    "sklearn.linear_model.SGDClassifier",
    "sklearn.linear_model.SGDRegressor",
    "sklearn.svm.LinearSVC",
    "sklearn.svm.LinearSVR",
)
_COUNTING = ("sklearn.naive_bayes.MultinomialNB", "sklearn.naive_bayes.ComplementNB")
_DENSE_SOLVERS = ("svd", "cholesky", "saga", "newton-cholesky")
_KEEP_COLUMNS = ("sklearn.base.OneToOneFeatureMixin", "sklearn.impute._base._BaseImputer")
_GAP_LABEL = "(missing)"


class Needs:
    """What an unfitted estimator needs of its table.

    Attributes:
        route: The form in which it reads a table: as it came, one column of text, an encoded
            matrix, or an encoded DataFrame with categories of its own.
        library: Its booster's library, if the table reaches a booster unchanged.
        takes_counts: Whether it takes sparse counts, and no negative number.
    """

    def __init__(self, estimator: Any, params: dict[str, Any], parts: list[Any]) -> None:
        self.estimator = estimator
        self.params = params
        self.parts = parts
        self.wrappers, self.prefix, self.last = traits.wrappers_of(estimator)
        is_first = traits.first_readers(estimator) == [self.last]
        self.library = boosters.library_for(self.last) if is_first else None
        self.takes_counts = traits.instance_of(estimator, *_COUNTING)
        self.route: Route = "matrix" if self.library is None else "frame"
        if traits.reads_documents(estimator):
            self.route = "documents"
        elif traits.instance_of(estimator, traits.FROZEN) or self._reads_cells():
            self.route = "untouched"

    def _reads_cells(self) -> bool:
        if self.library is not None:
            return traits.reads_cells(self.parts) or self.library.reads_text(self.last.get_params())
        return traits.reads_cells(self.parts) or self.names_columns("_features")

    def names_columns(self, *endings: str) -> bool:
        """Tell whether a parameter with one of these endings lists columns."""
        values = (value for key, value in self.params.items() if key.endswith(endings))
        return any(not isinstance(value, str) and hasattr(value, "__len__") for value in values)

    @cached_property
    def is_trees(self) -> bool:
        """Whether trees read the table, with nothing but wrappers before them."""
        return all(map(_is_trees, traits.first_readers(self.estimator)))

    @cached_property
    def column_parameters(self) -> list[boosters.Parameter]:
        """The parameters that point at the table's columns, not at those that a step makes."""
        found = constraints.column_parameters(self.estimator, self.params)
        steps = (part for part in self.parts if found and traits.task_of(part) is None)
        return found if all(traits.instance_of(step, *_KEEP_COLUMNS) for step in steps) else []

    @cached_property
    def goes_by_places(self) -> bool:
        """Whether a parameter may point at a column by its position, which must then not move."""
        if self.library is None:
            return bool(self.column_parameters)
        declared = self.library.declared_categories(self.last.get_params())
        return bool(self.column_parameters) or declared is not None

    def form_for(self, columns: Columns) -> Form:
        """Choose the form of the encoded matrix."""
        if self.is_trees:
            return "trees"
        if columns.all_numbers:
            return "dense"
        is_line = traits.instance_of(self.estimator, *_PENALISED_LINES)
        takes_sparse = is_line and self.params.get("solver") not in _DENSE_SOLVERS
        if not takes_sparse and not self.takes_counts:
            return "dense"
        has_text = any(tokens != "identifier" for tokens in columns.text.values())
        has_many_levels = any(map(columns.has_many_levels, columns.levels))
        return "sparse" if has_text or has_many_levels else "dense"


def _is_trees(part: Any) -> bool:
    if traits.instance_of(part, *_TREES_BY_DEFAULT) and part.estimator is None:
        return True
    if traits.instance_of(part, *_TREES) or boosters.library_for(part) is not None:
        return True
    held = traits.children(part)
    return bool(held) and traits.task_of(part) is not None and all(map(_is_trees, held))


class Learned(NamedTuple):
    """Fitted inputs, what they make of the training rows, and parameters that must be set."""

    inputs: "Inputs"
    X: Any
    settings: dict[str, Any]


@define(slots=False, eq=False)
class Inputs:
    """Turns a table into what one fitted estimator reads.

    Attributes:
        route: See `Needs`, or `"frozen"`: see `given_to_frozen`.
        encoder: Makes the numbers, on the routes that encode.
        layout: The encoder's columns in the order in which the estimator gets them, if in another.
        names: The names of a frame's columns.
        categories: The positions of the columns that a booster splits on as categories.
        labels_as_text: Whether those are passed as text without gaps.
    """

    route: Route
    encoder: Encoder | None = None
    layout: Index | None = None
    names: tuple[str, ...] = ()
    categories: tuple[int, ...] = ()
    labels_as_text: bool = False
    _dtypes: dict[int, pd.CategoricalDtype] = field(factory=dict, init=False)

    @classmethod
    def learn(cls, needs: Needs, rows: Training, stage: Stage) -> Learned:
        """Learn an estimator's inputs from its training rows."""
        X = rows.X
        route = needs.route
        stays_sparse = sparse.issparse(X.values) and traits.takes(needs.parts, "sparse")
        is_standardized = isinstance(needs.estimator, Standardized)
        if route in ("untouched", "documents") or (stays_sparse and not is_standardized):
            inputs = cls("documents" if route == "documents" else "untouched")
            return Learned(inputs, inputs(X), {})
        inputs = cls(route)
        form = "sparse" if stays_sparse else needs.form_for(X.columns)
        if route == "frame":
            X = inputs._set_categories_aside(needs, X)
        options: dict[str, Any] = {"form": form, "fill": not traits.takes_gaps(needs.parts)}
        options["keep_places"] = needs.goes_by_places
        if is_standardized:
            options |= {"standardize": True, "clip": needs.estimator.clips}
            options["explained"] = explained_for(stage, rows, needs.estimator.follows)
        elif form == "trees":
            options["standardize"] = "extreme"
        elif form == "sparse":
            options["standardize"] = not needs.takes_counts
        inputs.encoder, matrix = Encoder.learn(
            X, rows.weights, supervision_for(stage, rows), **options
        )
        settings = inputs._arrange(needs, X.columns)
        settings |= _booster_settings(needs, inputs.category_places)
        return Learned(inputs, inputs._present(matrix, rows.X), settings)

    @cached_property
    def category_places(self) -> list[int]:
        """Where `categories` are among the estimator's columns, which lack the unused ones."""
        assert self.encoder is not None
        return np.searchsorted(np.unique(self.encoder.origin), self.categories).tolist()

    def _set_categories_aside(self, needs: Needs, X: Table) -> Table:
        """Choose the booster's own categories, and return a table in which they pass as numbers."""
        library = needs.library
        columns = X.columns
        assert library is not None
        declared = library.declared_categories(needs.last.get_params())
        if declared is None:
            positions = []
            for name in columns.used:
                levels = len(columns.levels.get(name, ()))
                if 0 < levels <= library.max_levels and name not in columns.ordered:
                    positions.append(columns.position(name))
        else:
            positions = boosters.positions_of(declared, columns)
        self.categories = tuple(sorted(positions))
        self.labels_as_text = library.labels_as_text
        names = {columns.names[j] for j in positions}
        others = columns.select([name for name in columns.names if name not in names])
        return evolve(X, columns=evolve(others, names=columns.names))

    def _arrange(self, needs: Needs, columns: Columns) -> dict[str, Any]:
        """Keep each column's first feature in that column's place, with all others after them.

        Return the parameters that point at columns, restated for that layout.
        """
        assert self.encoder is not None
        origin = self.encoder.origin
        given = needs.column_parameters
        if self.route != "frame" and not given:
            return {}
        starts_column = np.diff(origin, prepend=-1) != 0
        first = np.flatnonzero(starts_column)
        extra = np.flatnonzero(~starts_column)
        # Calendar parts or a missing-value flag could break a monotone constraint.
        extra = extra[~np.isin(origin[extra], constraints.monotone_columns(given, columns))]
        layout = np.concatenate([first, extra])
        if len(origin) > len(first):
            self.layout = layout
        if needs.library is not None:
            names = [self.encoder.names[k] for k in layout]
            is_bare = not columns.named or traits.library_of(needs.last) == "sklearn"
            self.names = tuple(boosters.allowed_names(names, needs.library))
            self.route = "matrix" if is_bare and not self.categories else "frame"
        return constraints.translate(given, columns, origin[layout])

    def __call__(self, X: Table) -> Any:
        """Return what the estimator reads. It is a copy, since some write to their input."""
        if self.encoder is not None:
            return self._present(self.encoder(X), X)
        if self.route == "documents":
            return _documents(X)
        given = X.native()
        if not X.columns.float32:
            return given
        if isinstance(given, pd.DataFrame):
            return given.astype({name: np.float32 for name in given if given[name].dtype == float})
        return given.astype(np.float32) if given.dtype == float else given

    def _present(self, matrix: Any, X: Table) -> Any:
        if self.layout is not None:
            matrix = matrix.take(self.layout, axis=1)
        elif matrix is X.values or sparse.issparse(X.values):
            matrix = matrix.copy()
        if self.route == "matrix":
            return matrix
        if not self.categories:
            return pd.DataFrame(matrix, columns=list(self.names), copy=False)
        cells = dict(zip(self.names, matrix.T, strict=True))
        for place, j in zip(self.category_places, self.categories, strict=True):
            cells[self.names[place]] = self._labels(X, j)
        return pd.DataFrame(cells)

    def _labels(self, X: Table, j: int) -> Any:
        """Return a column as a booster takes a category."""
        name = X.columns.names[j]
        levels = X.columns.levels.get(name)
        if levels is None:  # The estimator itself calls it a category.
            cells = X.column(name)
            if not self.labels_as_text:
                return cells
            spell = "{:.15g}".format if X.columns.kind(name) == "number" else str
            texts = cells.astype(object).map(spell, na_action="ignore")
            return texts.fillna(_GAP_LABEL).astype(str)
        if j not in self._dtypes:
            are_whole = all(type(level) is int for level in levels) and not self.labels_as_text
            labels = [str(level) for level in levels]
            if self.labels_as_text:
                labels.append(_GAP_LABEL)
            distinct = boosters.allowed_names(labels, boosters.BoosterLibrary())
            self._dtypes[j] = pd.CategoricalDtype(list(levels) if are_whole else distinct)
        codes = np.fmax(X.values[:, j], -1).astype(np.intp)
        if self.labels_as_text:
            codes[codes < 0] = len(levels)
        return pd.Categorical.from_codes(codes, dtype=self._dtypes[j])

    def write_state(self) -> State:
        """Return the fields as plain values."""
        return {
            "route": self.route,
            "encoder": self.encoder,
            "layout": self.layout,
            "names": list(self.names),
            "categories": np.array(self.categories, dtype=np.intp),
            "labels_as_text": self.labels_as_text,
        }

    @classmethod
    def from_state(cls, state: SavedState) -> Self:
        """Make inputs of a saved state."""
        inputs = cls(state.value("route"), names=read_names(state, "names"))
        state.require(inputs.route in ROUTES, "route", "is unknown")
        if inputs.route not in ("matrix", "frame"):
            return inputs
        inputs.encoder = encoder = state.instance("encoder", Encoder)
        if state.value("layout") is not None:
            inputs.layout = state.indices("layout", None, below=len(encoder.names))
        inputs.categories = tuple(state.indices("categories", None, below=encoder.width).tolist())
        inputs.labels_as_text = bool(state.value("labels_as_text"))
        return inputs


def given_to_frozen(estimator: Any, X: Table) -> Any:
    """Return the columns that an estimator was fitted on before it came into the cascade."""
    names = getattr(estimator, "feature_names_in_", None)
    columns = X.columns
    if names is None:
        return X.native() if columns.levels or columns.text else X.values.copy()
    if columns.named:
        X = X.select(list(names))
    return X.native()


def _booster_settings(needs: Needs, categories: list[int]) -> dict[str, Any]:
    if needs.library is None:
        return {}
    settings = needs.library.settings(needs.last.get_params(), categories)
    return {needs.prefix + name: value for name, value in settings.items()}


def _documents(X: Table) -> list[str]:
    columns = X.columns
    names = [name for name in columns.used if columns.kind(name) in ("text", "category")]
    if len(names) != 1 or len(columns.names) > 1:
        raise DataError(
            f"A text vectoriser reads one column of text, and this stage is given "
            f"{len(columns.names)} column(s), {len(names)} of them text. Choose one, as in "
            f"add(..., columns={(names or ['remark'])[0]!r})."
        )
    return ["" if pd.isna(cell) else str(cell) for cell in X.column(names[0]).tolist()]
