"""The checks of a stage. Each looks for one kind of fault."""

from copy import copy, deepcopy
from typing import Any

import joblib
import numpy as np
from attrs import asdict, evolve
from sklearn.model_selection import TimeSeriesSplit

from cascadekit.adapters.adapter import as_stage
from cascadekit.arrays import Array
from cascadekit.engine.featurizer import Featurizer
from cascadekit.engine.fingerprint import fingerprint
from cascadekit.errors import DataError, ParameterError
from cascadekit.folds.splits import Split
from cascadekit.graph.fed import FedStage
from cascadekit.saving.names import registered, untrusted
from cascadekit.stages.context import Training
from cascadekit.stages.feeder import Feeder
from cascadekit.stages.guards import require_probabilities
from cascadekit.stages.learner import ArrayStage
from cascadekit.stages.parameters import SCALARS, check_params, clone
from cascadekit.stages.selector import Selector
from cascadekit.stages.stage import Stage
from cascadekit.table.table import Columns, Table
from cascadekit.testing.subject import Subject, example
from cascadekit.testing.verdict import Fault, require, require_close, through_a_file

# Enough rows to tell a mean of 15 neighbours' targets from chance.
_LEAK_ROWS = 400
_LIGHT = 0.02
_HEAVY = 1.98


def _parameters(subject: Subject) -> None:
    given = subject.given
    try:
        check_params(given)
        params = given.get_params(deep=False) if hasattr(given, "get_params") else {}
    except (ParameterError, AttributeError) as error:
        raise Fault(f"{error} Keep each parameter in an attribute of its own name.") from error
    for name, value in params.items():
        other = _another(value)
        try:
            kept = type(given)(**{**params, name: other}).get_params(deep=False)[name]
        except Exception as error:
            raise Fault(f"The constructor does more than store {name!r}: {error!r}.") from None
        require(kept is other, f"The constructor was given {name}={other!r}, and kept {kept!r}.")
    if params and not isinstance(given, Feeder):
        _fitting_keeps_parameters(subject, params)


def _fitting_keeps_parameters(subject: Subject, params: dict[str, Any]) -> None:
    # With a seed of its own, and one thread, the engine leaves a stage's parameters as they are.
    seeded = _with_seed(subject.given, 3)
    before = {k: fingerprint(v) for k, v in seeded.get_params(deep=False).items()}
    trained = subject.train(subject.rows(), seeded).exposed()
    if isinstance(trained, list):  # It was fitted once per target.
        trained = trained[0]
    for name, value in trained.get_params(deep=False).items():
        if type(value) in SCALARS or type(params.get(name)) in SCALARS:
            require(
                fingerprint(value) == before.get(name),
                f"Fitting changed the parameter {name!r} to {value!r}. "
                f"Keep what is learned in {name}_.",
            )


def _another(value: Any) -> Any:
    """Return a value that differs from a plain one, to see whether the constructor keeps it."""
    if isinstance(value, bool):
        return not value
    if type(value) in (int, float):
        return value + 1
    return 7 if value is None else value


def _with_seed(given: Any, seed: int | None) -> Any:
    other = clone(given)
    has_seed = hasattr(other, "get_params") and "random_state" in other.get_params(deep=False)
    return other.set_params(random_state=seed) if has_seed else other


def _inputs(subject: Subject) -> None:
    weights = subject.weights() if subject.takes_weights() else None
    rows = subject.rows(sample_weight=weights)
    arrays = {"X": rows.X.dense(), "y": rows.y, "the weights": rows.weights}
    arrays |= {f"the output of {name}": output for name, output in rows.fed.items()}
    is_plain = not isinstance(subject.given, Stage | Feeder)
    if is_plain:
        # The engine hands a plain estimator copies, which would hide what it does on its own.
        X = deepcopy(subject.X) if subject.own_data else rows.X.dense()
        arrays = {"X": X, "y": np.array(subject.y)}
    before = {name: joblib.hash(array) for name, array in arrays.items()}

    def compare(doing: str) -> None:
        for name, array in arrays.items():
            same = joblib.hash(array) == before[name]
            require(same, f"It wrote to {name} while {doing}. Work on a copy.")

    if is_plain:
        fitted = clone(subject.given)
        fitted.fit(arrays["X"], arrays["y"])
        compare("fitting")
        if as_stage(fitted).task is None:
            fitted.transform(arrays["X"])
        else:
            fitted.predict(arrays["X"])
    else:
        stage = subject.train(rows)
        compare("fitting")
        subject.output(stage, rows)
    compare("predicting")


def _seed(subject: Subject) -> None:
    def output(seed: int, own: int | None = None) -> Array:
        return subject.output(subject.fitted(seed, _with_seed(subject.given, own)))

    first = output(1)
    close = subject.tolerance
    remedy = "Draw random numbers only from `rows.seed` or `random_state`."
    require_close(first, output(1), close, f"Two fits with one seed differ. {remedy}")
    if isinstance(subject.given, Stage) and "random_state" in subject.given.get_params(deep=False):
        fault = "Two fits with one `random_state` differ: it must override `rows.seed`."
        require_close(output(1, own=5), output(2, own=5), close, fault)
    if subject.random:
        require(not np.array_equal(first, output(2)), f"Two seeds give one result. {remedy}")


def _batch(subject: Subject) -> None:
    stage = subject.first()
    rows = subject.rows()
    whole = subject.output(stage, rows)
    positions = np.arange(len(rows))
    for at in (positions[:1], positions[-1:], positions[::-3], positions[::-1]):
        part = whole.copy()
        part[at] = subject.output(stage, rows, at)
        fault = "A row's output depends on the rows asked for with it, or on earlier calls."
        require_close(whole, part, subject.tolerance, fault)


def _shortcut(subject: Subject) -> None:
    if subject.parents:
        return
    plans: dict[str, dict[str, Any]] = {
        "plain folds": {},
        "groups": {"groups": np.arange(len(subject.y)) // 4},
        "forward splits": {"cv": TimeSeriesSplit(2)},
    }
    if subject.takes_weights():
        plans["weights"] = {"sample_weight": subject.weights()}
    for words, plan in plans.items():
        outputs = subject.stage().held_out(subject.rows(**plan))
        if outputs is None:
            continue
        rows = subject.rows(**plan)
        splits = rows.splits()
        require(len(outputs) == len(splits), "`held_out` must give an output for each split.")
        _, first_test = splits[0]
        changed = rows.y.copy()
        changed[first_test] = rows.y[first_test[::-1]]
        again = subject.stage().held_out(evolve(rows, y=changed))
        if again is not None:
            fault = f"With {words}, `held_out` leaks: test rows' outputs depend on their targets."
            require_close(np.asarray(outputs[0]), np.asarray(again[0]), subject.tolerance, fault)
        for (train, test), output in zip(splits, outputs, strict=True):
            refit = subject.output(subject.train(rows.take(train)), rows, test)
            fault = f"With {words}, `held_out` differs from a refit, scaling and tuning included."
            require_close(np.reshape(output, refit.shape), refit, subject.tolerance, fault)


def _leak(subject: Subject) -> None:
    if subject.stage().cross_fitted:
        return
    X, y = (subject.X, subject.y) if subject.own_data else example(subject.task, _LEAK_ROWS)
    rows = subject.rows(X=X, y=y)
    rows.y = np.random.default_rng(1).permutation(rows.y)
    output = subject.output(subject.train(rows), rows)
    match = np.abs(np.corrcoef(rows.y[:, 0], output[:, :200], rowvar=False)[0, 1:])
    # A plain fit on p columns matches noise by about sqrt(p / n), and a mean of k rows by
    # sqrt(1 / k).
    by_chance = min((np.sqrt(len(rows.X.columns.names)) + 3) / np.sqrt(len(rows)), 0.8)
    require(
        not (match > by_chance).any(),
        "Its output for a training row gives that row's target away, even a shuffled one, and it "
        "is not cross-fitted. Set `cross_fitted = True` on the class.",
    )


def _weights(subject: Subject) -> None:
    """Give each row a twin with a wrong target, which must count for less when it is lighter."""
    kind = subject.stage().kind
    if kind == "transformer" or not subject.takes_weights():
        return
    if kind == "selector" and subject.task == "classification":
        return  # A cautious one may rightly make the same choice under any weights.
    rows = subject.rows()
    twins = rows.take(np.arange(len(rows)).repeat(2))
    wrong = twins.y.copy()
    wrong[1::2] = rows.y[np.nanargmax(rows.y[:, 0])]
    if subject.parents:  # One parent agrees with the twins, so that a selector may prefer it.
        twins.fed[subject.parents[-1]] = 0.99 * wrong[1] + 0.01 * twins.fed[subject.parents[-1]]

    def output(y: Array, own_weight: float, twin_weight: float) -> Array:
        weights = np.tile([own_weight, twin_weight], len(rows))
        return subject.output(subject.train(evolve(twins, y=y, weights=weights)), twins)

    try:
        misled = output(wrong, _LIGHT, _HEAVY)
    except DataError:
        return  # It refused such rows on purpose, and said why.
    right = output(twins.y, _HEAVY, _LIGHT)
    light_shift = np.abs(output(wrong, _HEAVY, _LIGHT) - right).mean()
    heavy_shift = np.abs(misled - right).mean()
    rounding = subject.tolerance * np.abs(right).max()
    if kind == "selector":  # A choice jumps, so any effect of the weights will do.
        heeds_weights = abs(heavy_shift - light_shift) > rounding
    else:
        heeds_weights = light_shift < 0.8 * heavy_shift
    require(
        heeds_weights or light_shift <= rounding,
        "Rows of little weight sway it as much as heavy ones. Use `rows.weights`, or raise a "
        "ValueError in `check` if `wiring.weighted`.",
    )


class _WithoutSplits(Training):
    def splits(self) -> list[Split]:
        raise Fault("It declares `uses_splits = False`, but asks for splits. It would get none.")


def _tags(subject: Subject) -> None:
    """Withhold what a stage says that it does not use, as the engine may."""
    tags = subject.stage().tags
    rows = subject.rows()
    if not tags.uses_splits and not rows.X.columns.has_statistics:
        subject.train(_WithoutSplits(**asdict(rows, recurse=False)))
    if not tags.reads_table:
        other_cells = evolve(rows, X=rows.X.take(np.arange(len(rows))[::-1]))
        require_close(
            subject.output(subject.first(), rows),
            subject.output(subject.first(), other_cells),
            subject.tolerance,
            "It declares `reads_table = False`, but its output depends on `query.X`.",
        )


def _state(subject: Subject) -> None:
    stage = subject.fitted()
    before = subject.output(stage)
    subject.fitted(left_out=0)
    fault = "Fitting a copy changed this one. Keep what is learned on `self`, in new objects."
    require_close(before, subject.output(stage), subject.tolerance, fault)


def _saving(subject: Subject) -> None:
    stage = subject.first()
    if isinstance(stage, FedStage):  # A file holds its parts, and the engine joins them again.
        loaded = copy(stage)
        (loaded.inner, loaded.feeder), names = through_a_file((stage.inner, stage.feeder))
    else:
        loaded, names = through_a_file(stage)
    fault = "Its output differs after saving and loading."
    require_close(subject.output(stage), subject.output(loaded), subject.tolerance, fault)
    if registered(type(subject.given)) and (lacking := untrusted(names, subject.trusted)):
        raise Fault(f"Users would have to trust {lacking}. List them in its `trusted_parts`.")


def _outputs(subject: Subject) -> None:
    stage = subject.first()
    rows = subject.rows()
    output = subject.output(stage, rows)
    if subject.task == "classification" and stage.kind != "transformer":
        require_probabilities(output, stage)
    rows.fed = {name: rows.fed[name] for name in stage.reads(subject.parents)}
    try:
        subject.output(stage, rows)
    except KeyError as error:
        raise Fault(f"`output` asks for the parent {error}, which `reads` leaves out.") from None


def _feeding(subject: Subject) -> None:
    feeder = subject.given
    if isinstance(feeder, Feeder):
        rows = subject.rows()
        values = np.hstack(list(rows.fed.values()))
        fed = Table(values, Columns(tuple(f"fed{j}" for j in range(values.shape[1]))))
        subject.first()  # A result of the wrong shape is reported by the engine, and only once.
        restored = feeder.restore(feeder.target(rows.y, fed), fed)
        require_close(rows.y, restored, subject.tolerance, "`restore` does not undo `target`.")


def _tables(subject: Subject) -> None:
    if isinstance(subject.given, Featurizer):  # It is written for cells of one kind.
        return
    if subject.own_data or not isinstance(subject.given, ArrayStage | Selector | Feeder):
        return
    messy = subject.X.assign(same=1.0, text=np.resize(["u", "v", None], len(subject.y)))
    messy.loc[::7, "b"] = np.nan
    cases = {
        "text, gaps and a constant column": subject.rows(X=messy),
        "three rows": subject.rows().take(np.arange(3)),
    }
    if subject.task == "regression":
        larger = subject.y[::-1] + 2 * np.ptp(subject.y)
        cases["two targets"] = subject.rows(y=np.column_stack([subject.y, larger]))
    else:
        cases["a fold that lacks a class"] = subject.rows().take(np.flatnonzero(subject.y != "low"))
    for words, rows in cases.items():
        try:
            output = subject.output(subject.train(rows), rows)
        except DataError:
            continue  # It refused on purpose, and said why.
        except Exception as error:
            raise Fault(f"With {words} it raised {type(error).__name__}: {error}") from error
        if words == "two targets" and subject.stage().kind != "transformer":
            first, second = output.mean(axis=0)
            require(first < second, "It mixes two targets up. Treat each column of y on its own.")


def _cascade(subject: Subject) -> None:
    subject.cascade().fit(subject.X, subject.y).predict(subject.X)


CHECKS = {
    "parameters": _parameters,
    "outputs": _outputs,
    "inputs": _inputs,
    "seed": _seed,
    "batch": _batch,
    "shortcut": _shortcut,
    "leak": _leak,
    "weights": _weights,
    "tags": _tags,
    "feeding": _feeding,
    "saving": _saving,
    "state": _state,
    "tables": _tables,
    "cascade": _cascade,
}
