"""`Cascade`: a graph of stages that is a scikit-learn estimator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from cascadekit.adapters.adapter import as_stage
from cascadekit.adapters.roles import has_own_targets, roles_of
from cascadekit.arrays import Array
from cascadekit.engine.cache import Cache
from cascadekit.engine.columns_read import graph_reading
from cascadekit.engine.engine import average
from cascadekit.engine.planning import Plan
from cascadekit.engine.predictor import Predictor
from cascadekit.engine.run import Run
from cascadekit.engine.scheduler import Scheduler
from cascadekit.errors import ParameterError, hint
from cascadekit.folds.splits import inherit_cv, split_plan
from cascadekit.graph import wiring
from cascadekit.graph.fed import claim_names, output_names
from cascadekit.graph.node import SETTINGS, Node
from cascadekit.intervals.fold_models import FoldModels
from cascadekit.metrics import threshold
from cascadekit.metrics.default_score import default_score
from cascadekit.stages.feeder import Feeder
from cascadekit.stages.learner import describe_inputs, not_fitted, seed_of
from cascadekit.stages.parameters import clone
from cascadekit.stages.roles import Roles
from cascadekit.stages.stage import Stage
from cascadekit.table.dataset import Dataset
from cascadekit.table.features import left_out_notes
from cascadekit.table.notes import Note
from cascadekit.table.queries import query_table
from cascadekit.table.table import Columns, Table
from cascadekit.table.targets import Target, Task
from cascadekit.table.validation import ColumnsRead
from cascadekit_registry import active_registry

_BESIDES_STAGES = tuple(name for name in SETTINGS if name != "stages")


class Cascade(BaseEstimator):
    """A directed graph of stages, each fed the held-out predictions of those before it.

    Args:
        stages: The graph's nodes, parents first. Build them with `add` or `from_graph`.
        cv: A number of shuffled folds, a splitter, or a list of (train, test) positions. A
            number gives forward splits if a stage's own `cv` does.
        groups: The column of X that holds the groups. It is no feature.
        measured: Columns of X that are known only after the fact, besides those that a stage
            `learns`. They are no features, and are not asked for at prediction.
        kinds: The kind of some columns, by name or position, where their cells do not tell:
            `"number"`, `"category"`, `"text"`, `"date"`, a date's format as `"date:%d/%m/%Y"`,
            or a decimal mark as `"number:,"`.
        feeding: `"nested"` is leak-free at any depth. `"flat"` cross-fits each stage only once.
        n_jobs: How many fits run at a time. Results do not depend on it.
        memory: A folder or a `Cache` that keeps fits for later calls.
        random_state: Seeds the folds, and each stage that has no seed of its own. None is 0,
            except inside another cascade, which then chooses it.

    Attributes:
        stages_: The fitted stages by name. One with `refit=False` or `seeds` is a list of its fits.
        dropped_rows_: For each stage, the rows that it did not train on because no split tests
            them, such as the first block of a `TimeSeriesSplit`.
        folded_: The training rows and their folds, from which intervals and held-out scores come.
    """

    # With metadata routing on, groups that reach an outer splitter must reach the inner folds.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    columns_: Columns
    target_: Target
    row_labels_: pd.Index | None = None
    kept_rows_: Array | None = None
    given_thresholds_: Array | None = None

    def __init__(
        self,
        stages: tuple[Node, ...] = (),
        *,
        cv: Any = 5,
        groups: str | None = None,
        measured: str | Sequence[str] | None = None,
        kinds: Mapping[Any, str] | None = None,
        feeding: str = "nested",
        n_jobs: int | None = None,
        memory: Any = None,
        random_state: Any = None,
    ) -> None:
        self.stages = stages
        self.cv = cv
        self.groups = groups
        self.measured = measured
        self.kinds = kinds
        self.feeding = feeding
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state

    def add(
        self,
        name: str,
        stage: Any,
        after: str | Iterable[str] | None = None,
        feeder: Feeder | str | None = None,
        *,
        columns: str | Iterable[str | int] | None = None,
        target: str | None = None,
        learns: str | None = None,
        refit: bool = True,
        seeds: int = 1,
    ) -> Self:
        """Return a new cascade with one more stage.

        Args:
            name: The stage's name, in parameters and in results.
            stage: A plugin stage, a scikit-learn estimator, a cascade or a registered name.
            after: Its parents, in order. Without any it reads the table alone.
            feeder: What a learner is given of its parents: a feeder or its name. By default
                `"append"`, the table's columns followed by the parents' outputs.
            columns: The columns of the table that the stage sees. By default, all.
            target: `"log"`, `"log1p"` or `"sqrt"`: the scale on which a regressor learns. Or the
                part of the target that it learns: `"is_nonzero"`, or `"nonzero"` for the rows in
                which it is not 0.
            learns: What the stage predicts in place of `y`: a column of X that is known only after
                the fact, or one of several columns of `y`. It may have gaps.
            refit: If False, the stage is not fitted on all rows. It predicts with the mean of its
                fold models, which feeding makes anyway. Not for forward splits.
            seeds: How many times each fit is made, with another seed. The outputs are averaged.

        Returns:
            An unfitted cascade of the same class. This one is unchanged.

        Raises:
            GraphError: If the stage cannot work in this place.
        """
        node = Node.of(name, stage, after, feeder, columns, target, learns, refit, seeds)
        # Finding a kind takes time, and only those of the parents matter.
        kinds = dict.fromkeys((old.name for old in self._nodes()), "")
        for old in self._nodes():
            if old.name in node.after:
                kinds[old.name] = wiring.kind_of_stage(old)
        wiring.check_size(len(kinds) + 1)
        wiring.build_stage(node, kinds, task=None, weighted=False)
        return self.with_stages((*clone(tuple(self.stages)), node))

    def with_stages(self, stages: Iterable[Node]) -> Self:
        """Return an unfitted cascade with these settings and other nodes, parents first."""
        if isinstance(self.cv, Iterator):
            self.cv = list(self.cv)  # Both cascades need the splits, and a generator is used up.
        other = object.__new__(type(self))
        other.__dict__ = {key: value for key, value in vars(self).items() if not key.endswith("_")}
        other.stages = tuple(stages)
        return other

    @property
    def graph(self) -> Any:
        """A `networkx.DiGraph` of copies of the stages.

        Nodes have `stage`, `kind` and the options of `add`, such as `feeder`. Edges have `order`.
        The graph's own attributes are the cascade's settings.
        """
        graph = wiring.to_networkx(self.stages)
        graph.graph.update({name: getattr(self, name) for name in _BESIDES_STAGES})
        return graph

    @classmethod
    def from_graph(cls, graph: Any, **settings: Any) -> Self:
        """Make a cascade of a networkx graph.

        Args:
            graph: A `networkx.DiGraph` whose nodes have a `stage`: see `graph`.
            settings: Parameters of `Cascade`, which override those that the graph carries.

        Returns:
            An unfitted cascade.
        """
        nodes = wiring.from_networkx(graph)
        wiring.build_stages(nodes, wiring.task_of_graph(nodes))
        carried = {name: graph.graph[name] for name in _BESIDES_STAGES if name in graph.graph}
        return cls(nodes, **carried | settings)

    @property
    def task(self) -> Task:
        """`"regression"` or `"classification"`, as the output stage decides."""
        return wiring.task_of_graph(self._nodes())

    def declared_roles(self) -> Roles:
        """Return what this cascade and its stages declare about groups, time and columns."""
        nodes = self._nodes()
        own = Roles(
            group_column=self.groups,
            measured_columns=self.measured,
            splitters=(self.cv,),
            kinds=self.kinds,
        )
        learned = [node.learns for node in nodes if node.learns is not None]
        of_stages = roles_of(*(node.stage for node in nodes))
        return own | Roles(measured_columns=learned) | of_stages

    def learns_own_targets(self) -> bool:
        """Tell whether any stage, at any depth, learns another target or takes `y` with gaps."""
        return any(_needs_all_targets(node) for node in self._nodes())

    @property
    def group_column(self) -> str | None:
        """The column of groups: `groups`, or else the one that a stage names."""
        return self.declared_roles().group_column

    @property
    def measured_columns(self) -> tuple[str, ...]:
        """The columns that are no features: `measured`, and those that a stage `learns`."""
        return self.declared_roles().measured_columns

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say which columns of a table some stage looks at, and how."""
        return graph_reading(self._nodes(), columns)

    @property
    def schema_(self) -> pd.DataFrame:
        """A row per column of the training table: its kind, whether it is used, and if not why."""
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        roles = self.declared_roles()
        measured = (name for name in roles.measured_columns if name not in self.target_.names)
        set_aside = dict.fromkeys(measured, "measured")
        if roles.group_column is not None:
            set_aside[roles.group_column] = "groups"
        return self.columns_.describe(set_aside)

    @property
    def notes_(self) -> list[Note]:
        """What `fit` left out, converted or doubts: sentences, with `column`, `rows` and `option`.

        Notes quote cells, so a model that was loaded has only those on columns that are left out.
        """
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        return list(self.columns_.notes or left_out_notes(self.columns_))

    def plan(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Plan:
        """Count the fits that `fit` would make, or raise the error that it would refuse with.

        Args:
            X: The table, with a row per observation.
            y: The target.
            sample_weight: A weight per row.
            groups: A label per row. The rows of a group are held out together.

        Returns:
            The number of fits of each stage, and the size of the smallest training set.
        """
        return self._bind(X, y, sample_weight, groups, shared=None).plan()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit every stage. If that fails, the cascade stays as it was.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a row per observation.
            y: One or several columns of quantities, or one of classes. A stage trains on the rows
                that have its target, so there may be gaps. A row with no target and no measured
                value is left out.
            sample_weight: A weight per row.
            groups: A label per row. The rows of a group are held out together.

        Returns:
            This cascade.

        Raises:
            DataError: If the table, the target, the weights or the groups cannot be used.
            GraphError: If the stages do not fit together.
            PlanError: If the folds run out of rows, or nesting them takes too many fits.
            StageError: If a stage fails.
        """
        cache = Cache.of(self.memory)
        shared = None if self.memory is None else cache
        run = self._bind(X, y, sample_weight, groups, shared)
        predictor, *unfed = Scheduler(cache, self.n_jobs).run([run.model(), *run.unfed()])
        nodes = clone(tuple(self.stages))
        self.folded_ = FoldModels(nodes, run.data, run.rows, self.feeding, run.seed_keys)
        self.row_labels_ = X.index if isinstance(X, pd.DataFrame) else None
        self.kept_rows_ = run.data.kept
        self.dropped_rows_ = dict(zip(predictor.stages, unfed, strict=True))
        self.set_predictor(predictor, run.data.X.columns)
        return self

    def set_predictor(self, predictor: Predictor, columns: Columns) -> None:
        """Answer with these trained stages from now on: the last step of fitting and loading."""
        self.predictor_ = predictor
        self.__dict__.pop("given_thresholds_", None)
        self.stages_ = {name: stage.exposed() for name, stage in predictor.stages.items()}
        describe_inputs(self, columns, predictor.targets[predictor.last])

    def _bind(self, X: Any, y: Any, weights: Any, groups: Any, shared: Cache | None) -> Run:
        if not all(isinstance(node, Node) for node in self.stages):
            raise ParameterError("`stages` is built by add(name, stage) or Cascade.from_graph.")
        if self.groups is not None and not isinstance(self.groups, str):
            raise ParameterError("`groups` names a column. Pass an array as fit(groups=...).")
        seed = seed_of(self.random_state)
        roles = self.declared_roles()
        data = Dataset.read(
            X,
            y,
            self.task,
            weights,
            roles.groups_for(X, groups),
            roles.group_column,
            measured=roles.measured_columns,
            gaps=True,
            kinds=roles.kinds_for(X, self.kinds),
            reader=self.reading,
        )
        cv = inherit_cv(self.cv, roles.splitters, data)
        rows = split_plan(data, cv, seed)
        return Run(self.stages, data, rows, seed, self.feeding, shared)

    def table(self, X: Any) -> Table:
        """Check rows to predict against the training table, and convert them for the stages."""
        if "predictor_" not in self.__dict__:
            raise not_fitted(self)
        table = query_table(X, self.columns_, "Cascade", self._largest)
        if self.memory is not None:
            table.featurized = table.featurized.kept_in(Cache.of(self.memory))
        return table

    def _largest(self, name: str) -> float:
        return float(self.folded_.domain.high[self.columns_.position(name)])

    def outside_range(self, X: Any) -> pd.Series:
        """Find the rows on which the model extrapolates.

        Args:
            X: The rows to predict, with the training table's columns.

        Returns:
            For each row, the columns in which no training row supports it, as in `"pH, drug"`, or
            an empty text: a number beyond the range, a new label, or parts of a mixture that do
            not add up.
        """
        table = self.table(X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        names = self.folded_.domain.outside_names(table)
        return pd.Series(names, index, dtype=str, name="outside_range")

    def predict(self, X: Any) -> Array:
        """Predict the target, or the class, of each row.

        Args:
            X: The rows to predict, with the training table's columns.

        Returns:
            A value or class per row, or a row of values if there are several targets.
        """
        table = self.table(X)
        if self.target_.classes is None:
            return self.target_.decode(self.predictor_.output(table))
        if self.given_thresholds_ is None:
            return self.target_.classes[self.predictor_.decide(table)]
        return self.target_.decode(self.predictor_.output(table) / self.given_thresholds_)

    @property
    def threshold_(self) -> Any:
        """The probability above which the second of two classes is predicted. It can be set.

        With more classes, each has a threshold, and the largest probability over threshold wins.
        """
        classes = self._classes_to_decide(AttributeError)
        thresholds = self.given_thresholds_
        if thresholds is None:
            thresholds = self.predictor_.thresholds()
        return threshold.shown(thresholds, len(classes))

    @threshold_.setter
    def threshold_(self, value: Any) -> None:
        classes = self._classes_to_decide(ParameterError)
        self.given_thresholds_ = threshold.read(value, len(classes))

    def _classes_to_decide(self, refusal: type[Exception]) -> Array:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        if self.target_.classes is None or not self._has_probabilities():
            raise refusal("Only a classifier with probabilities has a threshold.")
        return self.target_.classes

    def _has_probabilities(self) -> bool:
        return (
            self.task == "classification" and as_stage(self.stages[-1].stage).tags.has_probabilities
        )

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each of `classes_`.

        Args:
            X: The rows to predict, with the training table's columns.

        Returns:
            A row per row of `X`, and a column per class.
        """
        table = self.table(X)
        output = self.predictor_.output(table)
        if output.min() < 0:  # A selector may pass on a regressor's estimates of the 0/1 columns.
            output = output.clip(0)
            output /= output.sum(axis=1, keepdims=True)
        return output

    def _has_margins(self) -> bool:
        last = self.stages[-1].stage if self.task == "classification" else None
        has_margins = not isinstance(last, Stage) and hasattr(last, "decision_function")
        # scikit-learn's wrappers would prefer them to the probabilities that they were fitted on.
        return has_margins and not self._has_probabilities()

    @available_if(_has_margins)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return the decision values of an output stage that has no probabilities."""
        table = self.table(X)
        margins = self.predictor_.margins(table)
        if margins is None:  # It scores pairs of classes, or a feeder changes its output.
            margins = self.predictor_.output(table) - 0.5
        return margins[:, 1] if margins.shape[1] == 2 else margins

    def predict_stages(self, X: Any) -> pd.DataFrame:
        """Return every stage's output.

        Args:
            X: The rows to predict, with the training table's columns.

        Returns:
            A row per row of `X`. Each stage has a column per target, class or transformed feature.
        """
        table = self.table(X)
        outputs = self.predictor_.outputs(table)
        frame = pd.concat(self._named(outputs), axis=1)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def held_out_stages(self) -> pd.DataFrame:
        """Return each stage's out-of-fold output for the training rows, to stack on by hand.

        A row's values come from a fit of the whole graph that saw none of that row's targets. A
        transformer that is not cross-fitted is left out, since its columns differ between folds.

        Returns:
            The columns of `predict_stages`, with the training table's index. A row that no split
            tests, such as an early one under forward splits, is NaN.
        """
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        cache = Cache.of(self.memory)
        run = self.folded_.run(cache)
        names = [
            name
            for name, stage in self.predictor_.stages.items()
            if stage.cross_fitted or stage.kind != "transformer"
        ]
        by_stage = Scheduler(cache, self.n_jobs).run([run.held_out(name) for name in names])
        tested = {}
        outputs = {}
        for name, by_fold in zip(names, by_stage, strict=True):
            parts = [(rows, output) for rows, output in by_fold if len(rows)]
            tested[name], outputs[name] = average(run.rows.index, parts)
        named = zip(self._named(outputs), tested.values(), strict=True)
        blocks = [block.set_axis(rows) for block, rows in named]
        frame = pd.concat(blocks, axis=1).reindex(run.rows.index)
        if (kept := self.kept_rows_) is not None:
            frame = frame.set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
        return frame if self.row_labels_ is None else frame.set_axis(self.row_labels_)

    def _named(self, outputs: dict[str, Array]) -> list[pd.DataFrame]:
        """Return each stage's output as a frame. No two columns get the same name."""
        model = self.predictor_
        wanted = {
            name: output_names(name, model.stages[name].kind, output.shape[1], model.targets[name])
            for name, output in outputs.items()
        }
        # A column that bears just its stage's name keeps it.
        taken = {name for name in wanted if wanted[name] == [name]}
        frames = []
        for name, names in wanted.items():
            if names != [name]:
                names = claim_names(names, taken)
            frames.append(Table(outputs[name], Columns(tuple(names))).frame())
        return frames

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Return conformal prediction intervals, which follow the noise and the target's range.

        The first call fits the cascade once per fold or, past 20,000 rows, once on a third of them.

        Args:
            X: The rows to predict.
            level: The share of new rows whose target should lie within their interval.

        Returns:
            Lower and upper bounds, of shape (rows, 2) or (rows, targets, 2).
        """
        table = self.table(X)
        bounds = self.folded_.intervals(self.predictor_, table, level, self.memory, self.n_jobs)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def fitted_folds(self) -> FoldModels:
        """Return `folded_` with its fold models, fitting them on the first call."""
        if "folded_" not in self.__dict__:
            raise not_fitted(self)
        return self.folded_.fit(self.memory, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return r2 or, for a classifier, accuracy, over the rows that have a target.

        Args:
            X: The rows to predict, with the training table's columns.
            y: Their true targets.
            sample_weight: A weight per row.

        Returns:
            The score. Higher is better, and 1 is perfect.
        """
        return default_score(X, y, self.predict(X), self.target_, sample_weight)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings and, if `deep`, what `set_params` takes for each stage."""
        if type(self) is Cascade:  # Inspecting the constructor costs more than a small fit.
            params = {name: getattr(self, name) for name in SETTINGS}
        else:
            params = super().get_params(deep=False)
        for node in self._nodes() if deep else ():
            params[node.name] = node.stage
            params |= {f"{node.name}__{key}": value for key, value in node.parameters().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings and stages.

        Args:
            params: Settings (`cv=3`), whole stages (`knn=KNN()`), a stage's parameters
                (`knn__k=5`), and how it is fed (`knn__feeder="only"`, `knn__columns=["pH"]`,
                `knn__target="log"`, `knn__refit=False`, `knn__seeds=3`). A stage's own parameter of
                such a name comes first.

        Returns:
            This cascade.
        """
        settings = self.get_params(deep=False)
        for name in params.keys() & settings:
            setattr(self, name, params.pop(name))
        nodes = {node.name: node for node in self._nodes()}
        # A stage or a feeder is replaced before its own parameters are set.
        for key in sorted(params, key=lambda key: key.count("__")):
            name, _, inner = key.partition("__")
            if name not in nodes:
                known = hint(name, [*settings, *nodes])
                raise ParameterError(f"Invalid parameter {name!r} for Cascade. {known}")
            if inner:
                nodes[name] = nodes[name].with_parameter(inner, params[key])
            else:
                nodes[name] = nodes[name].with_stage(params[key])
        if params:
            self.stages = tuple(nodes.values())
        return self

    def _nodes(self) -> list[Node]:
        # scikit-learn may set any value as a parameter, and expects no complaint before fit.
        stages = self.stages if isinstance(self.stages, tuple | list) else ()
        return [node for node in stages if isinstance(node, Node)]

    def __sklearn_is_fitted__(self) -> bool:
        return "predictor_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        return tag_for_task(super().__sklearn_tags__(), self.task)

    def __repr__(self) -> str:
        defaults = Cascade()
        changed = []
        with np.printoptions(threshold=6):  # A list of splits holds long arrays.
            for name in _BESIDES_STAGES:
                shown = repr(getattr(self, name))
                if shown != repr(getattr(defaults, name)):
                    changed.append(f"{name}={shown}")
        additions = "".join(f".add({node.arguments()})" for node in self._nodes())
        return f"{type(self).__name__}({', '.join(changed)}){additions}"

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        registry = active_registry()
        bundle = {"text/plain": repr(self)}
        for entry in registry.entries("view"):
            bundle |= registry.load("view", entry.name)(self)
        return bundle


def _needs_all_targets(node: Node) -> bool:
    if node.learns is not None or has_own_targets(node.stage):
        return True
    # A frozen model or a given prediction has a column for each target, however it is trained.
    stage = as_stage(node.stage)
    return stage.tags.takes_target_gaps and not stage.cross_fitted and not node.after


def tag_for_task(tags: Any, task: str | None) -> Any:
    """Fill in the scikit-learn tags of a cascade. Without a task yet, it claims none."""
    if task == "classification":
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
    elif task == "regression":
        tags.estimator_type = "regressor"
        tags.regressor_tags = RegressorTags()
    tags.target_tags.multi_output = task != "classification"
    tags.target_tags.required = True
    tags.input_tags.allow_nan = True
    tags.input_tags.sparse = True
    return tags
