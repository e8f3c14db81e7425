"""A stage, or a small graph, for the search to try."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from cascadekit.adapters.traits import children
from cascadekit.errors import ParameterError
from cascadekit.graph.node import resolve
from cascadekit.stages.parameters import Rule, number


def _several(given: Any) -> Any:
    """Take one name or object in place of a list of them, as `Cascade.add` does."""
    if given is None:
        return ()
    return (given,) if isinstance(given, str) or not isinstance(given, Iterable) else tuple(given)


def _parents(given: Any) -> Sequence["Candidate"]:
    return tuple(ParentName(one, one) if isinstance(one, str) else one for one in _several(given))


@frozen(eq=False)
class Candidate:
    """A stage for the search to try, with the stages that feed it.

    Register one through the hook `register_candidates`, or register a function that takes a
    `Problem` and yields several. A selector is not scored: the first one blends the others.

    Attributes:
        name: Its name in the leaderboard and in the cascade.
        stage: Anything that `Cascade.add` takes. A learner given by its registered name is
            imported only when its turn comes.
        params: Parameters to set on it.
        seconds: About how long one core takes to fit it on the whole table, without its parents.
            If it is None, a large table is first sampled to find out.
        setup: How long importing and compiling may add to the first fit of its class.
        tier: Lower tiers are tried first and, within a tier, cheaper candidates.
        space: For each parameter that may be tuned, the values to choose from.
        feeders: The feeders through which the search may also put it after a good graph.
        target: The scale on which it learns, or the part of the target: see `Cascade.add`.
        after: Its parents: candidates, or the names of other candidates or of registered stages.
            Equal parents of several candidates are fitted once.
        feeder: How its parents feed it: see `Cascade.add`.
        columns: The columns that it sees. By default, all.
        learns: The measured column that a parent predicts in place of `y`.
        cheaper: What to try instead if this one would take over half of the time that is left.
        refit: If False, it predicts with the mean of the fold models that scored it.
        seeds: Over how many seeds it is averaged. `seconds` is for all of them.
    """

    name: str
    stage: Any
    params: Mapping[str, Any] = field(factory=dict)
    seconds: float | None = None
    setup: float = 0.0
    tier: float = 0
    space: Mapping[str, Sequence[Any]] = field(factory=dict)
    feeders: Sequence[Any] = field(default=(), converter=_several)
    target: str | None = None
    after: Sequence["Candidate"] = field(default=(), converter=_parents)
    feeder: Any = None
    columns: Sequence[str | int] | None = None
    learns: str | None = None
    cheaper: "Candidate | None" = None
    refit: bool = True
    seeds: int = 1

    @property
    def kind(self) -> object:
        """A value that is equal for candidates that differ only in their parameters."""
        return self.stage if isinstance(self.stage, str) else _classes_in(self.stage)

    @property
    def total_seconds(self) -> float:
        """The stated time of one fit of each stage of its graph. An unknown one counts as 0."""
        return sum(step.seconds or 0.0 for step, _ in self.walk())

    def make(self) -> Any:
        """Return a new stage with its parameters set."""
        stage = resolve(self.stage)
        return stage.set_params(**self.params) if self.params else stage

    def replace(self, **fields: Any) -> "Candidate":
        """Return a copy with other fields, in its `cheaper` versions too."""
        cheaper = None if self.cheaper is None else self.cheaper.replace(**fields)
        return evolve(self, **{"cheaper": cheaper, **fields})

    def with_params(self, **params: Any) -> "Candidate":
        """Return a copy with some parameters changed, in its `cheaper` versions too."""
        cheaper = None if self.cheaper is None else self.cheaper.with_params(**params)
        return evolve(self, params={**self.params, **params}, cheaper=cheaper)

    def walk(self, level: int = 0) -> Iterator[tuple["Candidate", int]]:
        """Yield each stage of its graph, parents first, with how often it is cross-fitted.

        `level` is that count for this candidate itself. Each feeder adds one for the parents.
        """
        for parent in self.after:
            yield from parent.walk(level + (self.feeder is not None))
        yield self, level


class ParentName(Candidate):
    """A parent given as text: the candidate of that name or, failing that, the registered stage."""


def _is_seconds(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _are_candidates(parents: Any) -> bool:
    return all(isinstance(parent, Candidate) for parent in parents)


def _is_space(space: Any) -> bool:
    def offers_values(values: Any) -> bool:
        is_listed = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
        return is_listed and len(values) > 0

    return isinstance(space, Mapping) and all(map(offers_values, space.values()))


# The fields that the search plans by. A fault in any other shows when the candidate is tried.
_RULES = {
    "name": Rule("text", lambda name: isinstance(name, str)),
    "params": Rule("a dict", lambda params: isinstance(params, Mapping)),
    "seconds": Rule("a number of at least 0, or None", lambda s: s is None or _is_seconds(s)),
    "setup": Rule("a number of at least 0", _is_seconds),
    "tier": number(),
    "space": Rule("a dict with a list of values for each parameter", _is_space),
    "after": Rule("candidates or their names", _are_candidates),
    "cheaper": Rule("a Candidate or None", lambda other: isinstance(other, Candidate | None)),
}


def check_candidate(candidate: Candidate) -> None:
    """Refuse a candidate that the search could not even plan for."""
    if isinstance(candidate.stage, type):
        raise ParameterError(
            f"The candidate {candidate.name!r} holds a class. "
            f"Pass an instance: {candidate.stage.__name__}()."
        )
    for name, rule in _RULES.items():
        value = getattr(candidate, name)
        if not rule.test(value):
            raise ParameterError(
                f"`{name}` of the candidate {candidate.name!r} must be {rule.words}: got {value!r}."
            )
    for other in (*candidate.after, *_several(candidate.cheaper)):
        check_candidate(other)


def _classes_in(stage: Any) -> tuple[object, ...]:
    return type(stage), *map(_classes_in, children(stage))
