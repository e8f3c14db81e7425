"""Small tables, quick forms of the registered stages, and a way to edit a saved file."""

import json
import math
import zipfile

import numpy as np
import pandas as pd
from numpy.lib.format import descr_to_dtype

from cascadekit import Cascade, Feeder, ModelFileError, as_stage, load
from cascadekit.saving import container
from cascadekit_plugins import Given
from cascadekit_registry import active_registry

QUICK = {"n_estimators": 3, "max_iter": 5, "max_layers": 1, "trees": 3, "rounds": 5, "networks": 2}


def table(task="regression", rows=60):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 2, (rows, 3)), columns=["a", "b", "c"])
    X["kind"] = rng.choice(["gel", "film"], rows)
    y = 2 * X.a + np.sin(5 * X.b) + (X.kind == "gel") + rng.normal(0, 0.1, rows)
    if task == "classification":
        y = pd.qcut(y, 3, labels=["low", "middle", "high"]).astype(str)
    return X, y.rename("release")


def release_table(profiles=10):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 2, (profiles, 2)).repeat(5, axis=0), columns=["a", "b"])
    X["time"] = np.resize([1.0, 2, 4, 8, 16], len(X))
    return X, (1 - np.exp(-0.1 * X.a * X.time)).rename("release")


def built_in(kind):
    names = [e.name for e in active_registry().entries(kind) if e.distribution == "cascadekit"]
    return [name for name in names if name != "featurize"]  # It is nothing without a function.


def quick(name):
    """A registered stage, with few trees or iterations."""
    stage = active_registry().load("stage", name)()
    settings = {key: value for key, value in QUICK.items() if key in stage.get_params(deep=False)}
    if name.startswith("lightgbm"):
        settings |= {"verbose": -1, "min_child_samples": 3}
    return stage.set_params(**settings)


def unpack(path):
    """Return a file's manifest, its state, and the bytes of its arrays."""
    with zipfile.ZipFile(path) as archive:
        manifest, state = (json.loads(archive.read(n)) for n in ("manifest.json", "state.json"))
        return manifest, state, archive.read("arrays.bin")


def pack(path, manifest, state, arrays):
    """Write a file with a checksum that fits."""
    members = {
        "manifest.json": [json.dumps(manifest).encode()],
        "state.json": [json.dumps(state).encode()],
        "arrays.bin": [arrays],
    }
    container.write(path, members, lambda path: None)


def rewrite(path, edit):
    """Let `edit(manifest, state)` change a file, and seal it again as a forger would."""
    manifest, state, arrays = unpack(path)
    pack(path, manifest, edit(manifest, state) or state, arrays)


def arrays_in(state, content):
    """Return each array of a file: its place, its entry in `state`, its first byte, its values."""
    found, start = [], 0
    for place, entry in _array_entries(state, ""):
        _, description, shape, order = entry
        cells = np.frombuffer(content, descr_to_dtype(description), math.prod(shape), start)
        found.append((place, entry, start, cells.reshape(shape, order=order)))
        start += cells.nbytes
    return found


def _array_entries(node, place):
    if isinstance(node, dict):
        for key, item in node.items():
            yield from _array_entries(item, f"{place}/{key}")
    elif isinstance(node, list) and node[:1] == ["array"]:
        yield place, node
    elif isinstance(node, list):
        for item in node:
            yield from _array_entries(item, place)


def unnoticed_damage(path, X, within):
    """Damage each array whose place holds `within`. List those that load and then fail."""
    manifest, state, content = unpack(path)
    unnoticed = []
    for place, entry, start, array in arrays_in(state, content):
        if within not in place:
            continue
        for damaged in _damaged(array, place):
            entry[2] = damaged.shape
            after = content[start + array.nbytes :]
            pack(path, manifest, state, content[:start] + damaged.tobytes(entry[3]) + after)
            entry[2] = array.shape
            try:
                model = load(path)
            except ModelFileError:
                continue
            try:
                model.predict_stages(X)
                if model.target_.classes is None:
                    model.predict_interval(X, 0.6)
            except Exception:
                unnoticed.append(place)
    return unnoticed


def _damaged(array, place):
    if array.dtype.kind == "i" and array.size:
        yield np.full_like(array, min(np.iinfo(array.dtype).max, 10**6))
    # These are read through numpy, which raises an error of its own for a wrong shape.
    if "/estimator/" not in place and "/expansion/" not in place:
        for axis in np.flatnonzero(array.shape):
            yield np.delete(array, np.s_[array.shape[axis] // 2 :], axis)


def special_case(stage):
    """Return a stage that needs a table of its own kind, set up for it, with X and y."""
    params = stage.get_params(deep=False)
    if isinstance(stage, Given):
        X, y = table()
        return stage.set_params(columns="guess"), X.assign(guess=2 * X.a), y
    if "time" not in params:
        return None
    return stage.set_params(**{"scale": "fraction"} if "scale" in params else {}), *release_table()


def cascade_around(name, rows=60):
    """Return a cascade that uses a registered stage, and its data."""
    stage = quick(name)
    if case := special_case(stage):
        return Cascade(cv=2).add("it", case[0]), *case[1:]
    if isinstance(stage, Feeder):
        return Cascade(cv=2).add("a", "ridge").add("it", "tree", "a", stage), *table(rows=rows)
    kind, task = as_stage(stage).kind, as_stage(stage).task
    task = "classification" if name in ("vote", "select_k_best") else task or "regression"
    line = "ridge" if task == "regression" else "lda"
    if kind == "selector" or name in ("join", "product"):
        other = "tree" if task == "regression" else "tree_classifier"
        model = Cascade(cv=2).add("a", line).add("b", other).add("it", stage, ["a", "b"])
    elif kind == "transformer":
        model = Cascade(cv=2).add("it", stage).add("last", line, "it")
    else:
        model = Cascade(cv=2).add("it", stage, columns="a" if name == "trend" else None)
    return model, *table(task, rows)
