"""Batches share an offset, so random rows flatter a model that will meet new batches."""

import numpy as np
import pandas as pd

from cascadekit import evaluate
from cascadekit_plugins import stack

random = np.random.default_rng(0)
batch = np.repeat(np.arange(40), 6)
table = pd.DataFrame(
    {
        "batch": batch,
        "polymer": random.choice(["PLA", "PLGA", "PCL"], 40)[batch],
        "viscosity": random.uniform(1, 9, 40)[batch],
        "dose": random.uniform(0, 1, 240),
    }
)
y = 3 * table["dose"] + (table["polymer"] == "PCL") + random.normal(size=40)[batch]

stages = ["mrm", "knn", "tree"]
print(evaluate({"stack": stack(stages)}, table.drop(columns="batch"), y))
model = stack(stages, groups="batch")
print(evaluate({"stack": model}, table, y))

new = pd.DataFrame({"polymer": ["PCL"], "viscosity": [4.0], "dose": [0.5]})
print("90% interval for a new batch:", model.fit(table, y).predict_interval(new)[0])
