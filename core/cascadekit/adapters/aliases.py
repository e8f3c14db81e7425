"""Asks LightGBM, XGBoost and CatBoost for the other names of their parameters and losses."""

import inspect
import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np


@cache
def lightgbm_spellings(name: str) -> Sequence[str]:
    """Return all names of a parameter, in LightGBM's order of precedence."""
    from lightgbm.basic import _ConfigAliases

    for main in _ConfigAliases.get_by_alias(name):
        # Only the main name has the whole list.
        if len(spellings := _ConfigAliases.get_sorted(main)) > 1:
            return tuple(spellings)
    return (name,)


@cache
def lightgbm_loss(loss: str) -> str:
    """Only a model tells which loss a name stands for."""
    import lightgbm

    params = {"objective": loss, "verbose": -1, "num_threads": 1}
    try:
        booster = lightgbm.Booster(params, lightgbm.Dataset(np.eye(2), [1, 1], params=params))
    except lightgbm.basic.LightGBMError:
        return loss
    return str(booster.dump_model().get("objective", loss))


def _xgboost_config(name: str, value: Any) -> dict[str, Any]:
    """Return the configuration that XGBoost makes of one setting, or nothing if it refuses it."""
    import xgboost

    booster = xgboost.Booster({"num_feature": 1})
    try:
        booster.set_param({"validate_parameters": False, name: value})
        return json.loads(booster.save_config())["learner"]
    except xgboost.core.XGBoostError:
        return {}


@cache
def xgboost_spellings(name: str) -> Sequence[str]:
    """XGBoost lists no aliases, but its configuration shows a value under all of its names."""
    marker = "7"
    config = _xgboost_config(name, marker)
    of_trees = config.get("gradient_booster", {}).get("tree_train_param", {})
    shown = config.get("generic_param", {}) | of_trees
    return (name, *(key for key, value in shown.items() if value == marker and key != name))


@cache
def xgboost_loss(loss: str) -> str:
    """Return the loss that a name stands for."""
    return str(_xgboost_config("objective", loss).get("objective", {}).get("name", loss))


@cache
def catboost_spellings(name: str) -> Sequence[str]:
    """Return all names of a parameter."""
    main_names = _catboost_main_names()
    main = main_names.get(name, name)
    return tuple(key for key in main_names if main_names[key] == main) or (name,)


@cache
def _catboost_main_names() -> dict[str, str]:
    """Let CatBoost rename each of its parameters, as it does before a fit."""
    from catboost import CatBoostError, CatBoostRegressor
    from catboost.core import _process_synonyms

    main_names = {}
    for name in inspect.signature(CatBoostRegressor).parameters:
        params = {name: True}
        try:
            _process_synonyms(params)
        except CatBoostError:
            params = {name: True}
        [main_names[name]] = params
    return main_names
