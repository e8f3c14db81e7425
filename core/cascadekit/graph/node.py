"""One named stage of a cascade, as the user gave it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from attrs import evolve, fields_dict, frozen

from cascadekit.adapters.adapter import as_stage
from cascadekit.adapters.seeding import shift_seeds
from cascadekit.adapters.traits import deep_params
from cascadekit.errors import GraphError, ParameterError
from cascadekit.graph.fed import FedStage
from cascadekit.stages.feeder import Append, Feeder
from cascadekit.stages.parameters import clone, integer
from cascadekit.stages.stage import Stage
from cascadekit.table.aims import PARTS
from cascadekit_registry import active_registry

DEFAULT_FEEDER = "append"
SETTINGS = (
    "stages",
    "cv",
    "groups",
    "measured",
    "kinds",
    "feeding",
    "n_jobs",
    "memory",
    "random_state",
)
OPTIONS = ("feeder", "columns", "target", "learns", "refit", "seeds")
"""What `Cascade.add` takes for a stage besides its name and its parents."""
_TUNABLE = ("feeder", "columns", "target")
_AVERAGING = ("refit", "seeds")
_SEEDS = integer(1, 1000)


@frozen(slots=False, eq=False)
class Node:
    """A stage with its name, its parents in order, and how it is fed. See `Cascade.add`."""

    name: str
    stage: Any
    after: tuple[str, ...] = ()
    feeder: Feeder | None = None
    columns: tuple[str | int, ...] | None = None
    target: str | None = None
    learns: str | None = None
    refit: bool = True
    seeds: int = 1

    @classmethod
    def of(
        cls,
        name: str,
        stage: Any,
        after: str | Iterable[str] | None = None,
        feeder: Any = None,
        columns: str | Iterable[str | int] | None = None,
        target: str | None = None,
        learns: str | None = None,
        refit: bool = True,
        seeds: int = 1,
    ) -> "Node":
        """Check a user's arguments, resolve registered names, and copy the stage."""
        _check_name(name)
        parents = _parent_names(name, after)
        stage = _checked_stage(name, resolve(stage))
        if learns is not None and not isinstance(learns, str):
            raise GraphError(f"`learns` of stage {name!r} must name one column: got {learns!r}.")
        if not isinstance(refit, bool | np.bool_):
            raise GraphError(f"`refit` of stage {name!r} must be True or False: got {refit!r}.")
        if not _SEEDS.test(seeds):
            raise GraphError(
                f"`seeds` of stage {name!r} counts the fits to average, so it must be "
                f"{_SEEDS.words}: got {seeds!r}."
            )
        if _takes_feeder(stage):
            feeder = _checked_feeder(name, feeder, parents)
        elif any(option is not None for option in (feeder, columns, target)):
            raise GraphError(
                f"Stage {name!r} is a {stage.kind} that reads its parents itself, "
                "so it takes no feeder, columns or target."
            )
        keys = _column_keys(columns)
        return cls(name, stage, parents, feeder, keys, target, learns, bool(refit), int(seeds))

    def options(self) -> dict[str, Any]:
        """Return the value of each of `OPTIONS`."""
        return {option: getattr(self, option) for option in OPTIONS}

    def given_options(self) -> dict[str, Any]:
        """Return those of `options` that differ from their defaults."""
        fields = fields_dict(Node)
        return {key: value for key, value in self.options().items() if value != fields[key].default}

    def parameters(self) -> dict[str, Any]:
        """Return the options of feeding and the stage's parameters. The latter win a name clash."""
        averaging = {option: getattr(self, option) for option in _AVERAGING}
        if not _takes_feeder(self.stage):
            return averaging | deep_params(self.stage)
        of_feeder = {f"feeder__{key}": value for key, value in deep_params(self.feeder).items()}
        feeding = {option: getattr(self, option) for option in _TUNABLE}
        return averaging | feeding | of_feeder | deep_params(self.stage)

    def with_parameter(self, key: str, value: Any) -> "Node":
        """Return a copy in which one of `parameters` has another value."""
        option, _, inner = key.partition("__")
        if option not in (*_TUNABLE, *_AVERAGING) or option in deep_params(self.stage):
            return evolve(self, stage=clone(self.stage).set_params(**{key: value}))
        if inner and option == "feeder" and self.feeder is not None:
            return evolve(self, feeder=clone(self.feeder).set_params(**{inner: value}))
        if inner:
            raise ParameterError(f"Invalid parameter {key!r} for stage {self.name!r}.")
        options = self.options() | {option: value}
        return Node.of(self.name, self.stage, self.after, **options)

    def with_stage(self, stage: Any) -> "Node":
        """Return a copy with another stage, fed as this one is if it takes a feeder."""
        stage = resolve(stage)
        options = self.options()
        if not _takes_feeder(stage):
            options["feeder"] = None
        return Node.of(self.name, stage, self.after, **options)

    def __sklearn_clone__(self) -> "Node":
        return evolve(self, stage=clone(self.stage), feeder=clone(self.feeder))

    def repeat(self, number: int) -> "Node":
        """Return the node of one of several `seeds`. A seed that the user set counts upwards."""
        stage = clone(self.stage)
        shift_seeds(stage, number)
        return evolve(self, stage=stage, seeds=1)

    def content(self) -> list[Any]:
        """Return all that decides what one fit of the stage learns, apart from data and parents."""
        return [self.stage, self.feeder, self.columns, self.target, self.learns]

    def arguments(self) -> str:
        """Return the arguments of the call to `add` that makes this node."""
        arguments = [repr(self.name), repr(self.stage)]
        if self.after:
            arguments.append(f"after={list(self.after)!r}")
        arguments += [f"{key}={value!r}" for key, value in self.given_options().items()]
        return ", ".join(arguments)

    def build(self, parent_kinds: Sequence[str]) -> Stage:
        """Return the stage that the engine trains."""
        stage = as_stage(self.stage)
        transform = self.target
        if transform in PARTS:  # It chooses what is learned, and is no scale.
            transform = None
        if self.feeder is None and self.columns is None and transform is None:
            return stage
        return FedStage(stage, self.feeder, self.columns, transform, parent_kinds)


def resolve(given: Any) -> Any:
    """Return a copy of a stage or feeder, or a new one of a registered name."""
    if isinstance(given, type):
        return given  # The caller says that it needs an instance.
    if not isinstance(given, str):
        return clone(given)
    if given == DEFAULT_FEEDER:
        return Append()
    made = active_registry().load("stage", given)
    return made() if callable(made) else clone(made)


def _checked_stage(name: str, stage: Any) -> Any:
    if isinstance(stage, type):
        raise GraphError(f"Stage {name!r} is a class. Pass an instance: {stage.__name__}().")
    if isinstance(stage, Feeder):
        raise GraphError(f"Stage {name!r} is a feeder. Pass it as `feeder=` to a learner.")
    works = hasattr(stage, "fit") and (hasattr(stage, "predict") or hasattr(stage, "transform"))
    if not isinstance(stage, Stage) and not works:
        raise GraphError(
            f"Stage {name!r} needs `fit`, and `predict` or `transform`: got {stage!r}."
        )
    return stage


def _takes_feeder(stage: Any) -> bool:
    return not isinstance(stage, Stage) or stage.takes_feeder


def _check_name(name: Any) -> None:
    if not isinstance(name, str) or not name or "__" in name or name.endswith("_"):
        raise GraphError(f"A stage's name must be text without '__' or a final '_': got {name!r}.")
    if name in SETTINGS:
        raise GraphError(f"The name {name!r} clashes with a parameter of Cascade. Rename it.")


def _parent_names(name: str, after: str | Iterable[str] | None) -> tuple[str, ...]:
    if after is None:
        return ()
    parents = (after,) if isinstance(after, str) else tuple(after)
    if len(set(parents)) < len(parents):
        raise GraphError(f"Stage {name!r} names a parent twice in after={list(parents)}.")
    return parents


def _checked_feeder(name: str, given: Any, parents: tuple[str, ...]) -> Feeder | None:
    if not parents:
        if given not in (None, DEFAULT_FEEDER):
            raise GraphError(f"Stage {name!r} has a feeder but nothing to feed it: give `after`.")
        return None
    if given is None:
        given = DEFAULT_FEEDER
    feeder = resolve(given)
    if not isinstance(feeder, Feeder):
        raise GraphError(f"The feeder of stage {name!r} is not a feeder: got {feeder!r}.")
    return feeder


def _column_keys(columns: str | Iterable[str | int] | None) -> tuple[str | int, ...] | None:
    if columns is None:
        return None
    if isinstance(columns, str):
        columns = [columns]
    return tuple(key.item() if isinstance(key, np.generic) else key for key in columns)
