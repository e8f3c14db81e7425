"""Makes the folds inside a scikit-learn estimator respect groups and time."""

from collections.abc import Iterator
from functools import cache
from numbers import Integral
from typing import Any

import sklearn
from sklearn.utils.metadata_routing import get_routing_for_object

from cascadekit.adapters import traits
from cascadekit.errors import GraphError
from cascadekit.folds.splits import FRESH_FOLDS, split_plan
from cascadekit.folds.splitters import is_splitter
from cascadekit.stages.context import Training
from cascadekit.stages.stage import Stage

_DEEP_FOLDS = 3
TARGET_ENCODER_TAKES_SPLITS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


def make_safe(estimator: Any, rows: Training) -> bool:
    """Change the folds of an unfitted estimator, and of all that it holds, in place.

    Returns whether it must be fitted with metadata routing, for groups to get past a wrapper.
    """
    grouped = rows.groups is not None
    routed = False
    steps = {id(step) for _, step in traits.steps_of(estimator)}
    for part, same_rows in _walk(estimator, True):
        takes_groups = grouped and traits.keeps_groups_whole(part)
        if takes_groups:
            never_splits = isinstance(part, Stage) and not part.tags.uses_splits
            routed |= id(part) not in steps and not never_splits
        if "cv" not in vars(part) or (takes_groups and not rows.forward):
            continue
        if traits.instance_of(part, traits.TARGET_ENCODER) and not TARGET_ENCODER_TAKES_SPLITS:
            _check_own_folds(estimator, part, rows)
        elif same_rows:
            part.cv = _own_splits(part, rows)
        elif _is_count(part.cv) and not isinstance(part, _testing_every_row()):
            part.cv = _deep_splitter(rows)
            routed |= grouped
        else:
            routed |= grouped and _splits_groups(part.cv)
    return routed


def hides_pipeline(estimator: Any) -> bool:
    """Tell whether a wrapper holds a pipeline, whose steps only routing can give weights to."""
    held = [part for part, _ in _walk(estimator, True)][1:]
    if not held:
        return False
    from sklearn.pipeline import Pipeline

    return not isinstance(estimator, Pipeline) and any(isinstance(part, Pipeline) for part in held)


def request_weights(estimator: Any) -> None:
    """With routing on, have every part that can take weights ask for them."""
    for part, _ in _walk(estimator, True):
        for method in ("fit", "score"):
            request = getattr(part, f"set_{method}_request", None)
            if request is not None and traits.has_argument(part, method, "sample_weight"):
                request(sample_weight=True)


def _walk(estimator: Any, same_rows: bool) -> Iterator[tuple[Any, bool]]:
    """Yield an estimator and all that it holds, and whether each is fitted on the stage's rows."""
    yield estimator, same_rows
    if not traits.keeps_groups_whole(estimator):  # Otherwise it splits for its own parts.
        for part in traits.children(estimator):
            yield from _walk(part, same_rows and isinstance(estimator, _keeping_rows()))


@cache
def _keeping_rows() -> tuple[type, ...]:
    """The wrappers that fit what they hold on all of their rows, so that positions carry over."""
    from sklearn import compose, ensemble, multioutput, pipeline

    return (
        pipeline.Pipeline,
        pipeline.FeatureUnion,
        compose.ColumnTransformer,
        compose.TransformedTargetRegressor,
        ensemble.VotingRegressor,
        ensemble.VotingClassifier,
        multioutput.MultiOutputRegressor,
    )


@cache
def _testing_every_row() -> tuple[type, ...]:
    """The estimators whose `cv` must test each row exactly once."""
    from sklearn import ensemble, preprocessing

    return ensemble.StackingRegressor, ensemble.StackingClassifier, preprocessing.TargetEncoder


def _check_own_folds(estimator: Any, encoder: Any, rows: Training) -> None:
    """Refuse a target encoder whose random folds would feed a group's targets downstream."""
    if rows.groups is not None and encoder is not estimator and traits.task_of(estimator) is None:
        raise GraphError(
            "Before scikit-learn 1.9, a TargetEncoder among other steps cannot keep groups whole. "
            "Make it a stage of its own, or upgrade scikit-learn."
        )


def _deep_splitter(rows: Training) -> Any:
    """Return a splitter for an estimator that its wrapper fits on a subset of the rows.

    A list of splits would not do, since its positions refer to all of the rows.
    """
    from sklearn.model_selection import GroupKFold, TimeSeriesSplit

    from cascadekit.folds.forward_groups import ForwardGroups

    if not rows.forward:
        return GroupKFold(_DEEP_FOLDS)
    forward = TimeSeriesSplit if rows.groups is None else ForwardGroups
    return forward(_DEEP_FOLDS, gap=rows.rows.rules.gap)


def _is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _splits_groups(cv: Any) -> bool:
    return is_splitter(cv) and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _own_splits(part: Any, rows: Training) -> Any:
    if rows.groups is not None and _splits_groups(part.cv):
        return list(part.cv.split(rows.X.values, rows.target.decode(rows.y), rows.groups))
    if not _is_count(part.cv):
        return part.cv
    splits = rows.splits()
    tested = sum(len(test) for _, test in splits)
    needs_every_row = isinstance(part, _testing_every_row())
    if needs_every_row and tested != len(rows):
        # Forward splits cannot test every row. Its own folds still stay within this fit's rows.
        if rows.groups is None:
            return part.cv
        splits = split_plan(rows.data(), FRESH_FOLDS, 0).splits()
    return splits or part.cv
