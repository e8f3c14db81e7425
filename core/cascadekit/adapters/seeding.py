"""Gives every part of a wrapped estimator a seed, and keeps boosters quiet."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cascadekit.adapters import boosters, traits
from cascadekit.stages.context import Training
from cascadekit.stages.learner import seed_of


def prepare(estimator: Any, rows: Training, path: str = "", tuned: Collection[str] = ()) -> None:
    """Set, in place, what the user left open in an unfitted estimator.

    `path` leads to the estimator, and `tuned` has the paths of what a grid search will set.
    """
    params = traits.deep_params(estimator)
    grids = dict(_grids(params, path))
    tuned = {*tuned, *grids}
    seeds = {}
    for key, value in params.items():
        owner, _, name = key.rpartition("__")
        is_open = name == "random_state" and value is None
        if is_open and boosters.library_for(params.get(owner, estimator)) is None:
            seeds[key] = _seed(rows, path + key)

    for prefix, part in _unfitted_parts(estimator, params):
        if (library := boosters.library_for(part)) is not None:
            _prepare_booster(part, library, rows, path + prefix, tuned)
    for key, candidates in grids.items():
        for candidate in filter(traits.is_estimator, candidates):
            if not traits.instance_of(candidate, traits.FROZEN):
                prepare(candidate, rows, f"{key}__", tuned)
    if seeds:  # Last, since `set_params` may put copies in place of the parts.
        traits.set_params(estimator, seeds)


def shift_seeds(estimator: Any, step: int) -> None:
    """Move each seed that the user set, under any of its names, `step` on. It acts in place."""
    params = traits.deep_params(estimator)
    seeds = boosters.find_parameters(estimator, params, ["random_state"])
    shifted = {}
    for seed in seeds:
        stride = _seeds_taken(estimator, params, seed.key)
        shifted[seed.key] = (seed_of(seed.value) + step * stride) % 2**32
    if shifted:
        traits.set_params(estimator, shifted)


def _seeds_taken(estimator: Any, params: dict[str, Any], key: str) -> int:
    """Count the values that `seeds=` makes of one seed. Two shifts must share none of them."""
    count = 1
    path = key.split("__")
    for depth, name in enumerate(path):
        owner = params.get("__".join(path[:depth]), estimator)
        if traits.instance_of(owner, traits.CASCADE):
            count *= next((node.seeds for node in owner.stages if node.name == name), 1)
    return count


def _seed(rows: Training, key: str) -> int:
    return (rows.seed + zlib.crc32(key.encode())) % 2**31


def _prepare_booster(
    booster: Any,
    library: boosters.BoosterLibrary,
    rows: Training,
    path: str,
    tuned: Collection[str],
) -> None:
    given = {name for name, value in booster.get_params().items() if value is not None}
    # CatBoost refuses two names of one parameter, so what a grid sets counts as given.
    given.update(key.removeprefix(path) for key in tuned if key.startswith(path))
    settings = library.defaults(given, _seed(rows, f"{path}random_state"))
    if rows.shares_cores:
        settings |= library.one_thread()
    booster.set_params(**settings)


def _unfitted_parts(estimator: Any, params: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the parts that will be fitted, with the prefixes of their parameters."""
    yield "", estimator
    for key, part in params.items():
        owner = params.get(key.rpartition("__")[0])
        if traits.is_estimator(part) and not traits.instance_of(owner, traits.FROZEN):
            yield f"{key}__", part


def _grids(params: dict[str, Any], path: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield the path of each parameter that a search sets, with the values that it lists."""
    for key, value in params.items():
        search, separator, name = key.rpartition("__")
        if name not in traits.GRIDS:
            continue
        listed: dict[str, list[Any]] = {}
        for grid in value if isinstance(value, list | tuple) else [value]:
            for parameter, values in grid.items() if isinstance(grid, Mapping) else ():
                is_list = isinstance(values, list | tuple)
                listed.setdefault(parameter, []).extend(values if is_list else ())
        for parameter, values in listed.items():
            yield f"{path}{search}{separator}estimator__{parameter}", values
