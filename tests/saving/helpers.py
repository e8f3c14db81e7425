"""Small tables, quick forms of the registered stages, and a way to edit a saved file."""

import json
import zipfile

import numpy as np
import pandas as pd

from cascadekit.saving import container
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
    return [e.name for e in active_registry().entries(kind) if e.distribution == "cascadekit"]


def quick(name):
    """A registered stage, with few trees or iterations."""
    stage = active_registry().load("stage", name)()
    settings = {key: value for key, value in QUICK.items() if key in stage.get_params(deep=False)}
    if name.startswith("lightgbm"):
        settings |= {"verbose": -1, "min_child_samples": 3}
    return stage.set_params(**settings)


def rewrite(path, edit):
    """Let `edit(manifest, state)` change a file, and seal it again as a forger would."""
    with zipfile.ZipFile(path) as archive:
        manifest, state = (json.loads(archive.read(n)) for n in ("manifest.json", "state.json"))
        arrays = archive.read("arrays.bin")
    state = edit(manifest, state) or state
    members = {
        "manifest.json": [json.dumps(manifest).encode()],
        "state.json": [json.dumps(state).encode()],
        "arrays.bin": [arrays],
    }
    container.write(path, members, lambda path: None)


def special_case(stage):
    """Return a stage that needs a table of its own kind, set up for it, with X and y."""
    params = stage.get_params(deep=False)
    if "time" not in params:
        return None
    return stage.set_params(**{"scale": "fraction"} if "scale" in params else {}), *release_table()
