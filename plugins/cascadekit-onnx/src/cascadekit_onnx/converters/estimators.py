"""Estimators in a cascade: scikit-learn's, the three boosters, and other cascades."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from cascadekit import Cascade, CascadeBuilder, SklearnAdapter, listed
from cascadekit_onnx.converters.histogram_boosting import histogram_boosting
from cascadekit_onnx.converters.libraries import by_library
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.export import cascade_of, final_answer
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.labels import UNSEEN, python_codes
from cascadekit_onnx.rows import Answer, Rows, is_input


def adapted(stage: SklearnAdapter, rows: Rows) -> Answer:
    if stage.only_class_ is not None:
        output = rows.values.isnan().part(0, 1).astype(float) @ np.zeros((1, stage.width_))
        output = output + np.eye(stage.width_)[stage.only_class_]
        return Answer(output, output.argmax())
    answers = [_answer(stage, one, rows) for one in stage.per_target_ or [stage.estimator]]
    coding = stage.coding_
    if stage.task != "classification":
        output = rows.graph.concat([answer.output for answer in answers])
        return Answer(
            output if coding.scale is None else output * coding.scale + coding.centre, None
        )

    # The estimator may have seen only some of the classes.
    [(output, decision)] = answers
    assert stage.classes_ is not None
    classes = coding.positions(stage.estimator.classes_, stage.classes_)
    if np.array_equal(classes, range(stage.width_)):
        return Answer(output, decision)
    if decision is not None:
        decision = rows.graph.constant(classes, np.int64).take(decision, axis=0)
    return Answer(output @ np.eye(stage.width_)[classes], decision)


def _answer(stage: SklearnAdapter, estimator: Any, rows: Rows) -> Answer:
    """Convert one fitted estimator. Classes are in the order of its own `classes_`."""
    if isinstance(estimator, Cascade | CascadeBuilder):
        return _nested(estimator, rows)
    parts = estimator.get_params().values() if isinstance(estimator, BaseEstimator) else ()
    for part in (estimator, *parts):
        rows.conversion.note_rows(part)
    X, width = _matrix(stage, estimator, rows)
    return _on_matrix(stage, estimator, X, width, rows)


def _on_matrix(stage: SklearnAdapter, estimator: Any, X: Tensor, width: int, rows: Rows) -> Answer:
    """Convert an estimator, or a step of one, that reads `width` columns of numbers."""
    if type(estimator) in (GridSearchCV, RandomizedSearchCV):
        return _on_matrix(stage, estimator.best_estimator_, X, width, rows)
    if type(estimator) is Pipeline:
        # Step by step, so that each has its own converter and its best precision.
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        answer = Answer(X, None)
        for step in steps:
            if step is not steps[-1] and is_classifier(step):
                raise ExportError(f"{type(step).__name__} has no converter as a transformer.")
            # A third party's step may lack this attribute. Its converter is not told the width.
            width = getattr(step, "n_features_in_", width)
            answer = _on_matrix(stage, step, answer.output, width, rows)
        return answer
    if rows.conversion.has_converter(estimator):
        output = rows.conversion.converter(estimator, rows.columns)(estimator, X)
        return output if isinstance(output, Answer) else Answer(output, output.argmax())
    if type(estimator) in (HistGradientBoostingClassifier, HistGradientBoostingRegressor):
        return histogram_boosting(stage, estimator, X, rows.columns)
    categories = [rows.columns.names[position] for position in stage.inputs_.categories]
    return by_library(estimator, X, width, categories)


def _matrix(stage: SklearnAdapter, estimator: Any, rows: Rows) -> tuple[Tensor, int]:
    """Return what the estimator reads, with codes for a booster's categories, and its width."""
    inputs = stage.inputs_
    columns = rows.columns
    if inputs.encoder is None:
        if not columns.all_numbers:
            raise ExportError(
                f"{type(estimator).__name__} reads the cells of "
                f"{listed(map(repr, columns.used), 5)} itself, as a ColumnTransformer or a "
                "vectoriser does. Leave the encoding to the cascade, and choose with `columns=`."
            )
        return rows.values, len(columns.names)
    X = rows.encoded(inputs.encoder)
    width = len(inputs.encoder.names)
    if inputs.layout is not None:
        X = X.take(inputs.layout)
        width = len(inputs.layout)
    if not inputs.categories:
        return X, width
    for position in inputs.categories:
        if (name := columns.names[position]) not in columns.levels:
            raise ExportError(
                f"Only the estimator takes column {name!r} for a category. "
                f'Declare it to the cascade, with kinds={{{name!r}: "category"}}.'
            )
    codes = rows.cells(inputs.categories)
    order = np.arange(width)
    order[inputs.category_places] = width + np.arange(len(inputs.categories))
    return rows.graph.concat([X, (codes < 0).where(np.nan, codes)]).take(order), width


def _nested(model: Any, rows: Rows) -> Answer:
    """Convert a cascade that is a stage, and has a schema of its own."""
    cascade = cascade_of(model)
    outer = rows.columns
    inner = cascade.columns_
    parts = []
    for position, name in enumerate(inner.names):
        if not is_input(inner, name):
            parts.append(rows.values.part(0, 1) + np.nan)
            continue
        own = name if inner.named else outer.names[position]
        if outer.kind(own) != inner.kind(name):
            raise ExportError(f"It reads column {own!r} as another kind than the outer cascade.")
        cells = rows.cells([outer.position(own)])
        if name in inner.levels and inner.levels[name] != outer.levels[own]:
            codes = python_codes(inner, name, outer.levels[own])
            recoded = cells.look_up(pd.RangeIndex(len(codes)), codes, UNSEEN)
            cells = cells.isnan().where(cells, recoded)
        parts.append(cells)
    own_rows = Rows(rows.conversion, rows.graph.concat(parts), inner)
    last = own_rows.answers(cascade.predictor_)[cascade.predictor_.last]
    if cascade.task == "regression":
        return last
    if not hasattr(cascade, "predict_proba"):
        raise ExportError("It is a cascade that ends in a classifier without probabilities.")
    return final_answer(cascade, last)
