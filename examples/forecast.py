"""One step ahead in a simulated series. Every stage learns from the past alone."""

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from cascadekit import Cascade, evaluate

day = np.arange(500)
noise = np.random.default_rng(0).normal(size=500)
demand = pd.Series(0.05 * day + 4 * (day % 7 >= 5) + noise)
table = pd.DataFrame({"day": day, "weekday": day % 7, "yesterday": demand.shift()})[1:]

model = (
    Cascade(cv=TimeSeriesSplit(4), kinds={"day": "number"})  # It is no mere row counter.
    .add("trend", "mrm", columns=["day", "yesterday"])
    .add("week", "knn", after="trend", feeder="residual", columns="weekday")
)
models = {"cascade": model, "line": "mrm", "tree": "tree"}
print(evaluate(models, table, demand[1:], cv=TimeSeriesSplit(4), metrics=["rmse", "mae"]))

model.fit(table, demand[1:])
print("Warm-up rows left out:", model.dropped_rows_)
tomorrow = pd.DataFrame({"day": [500], "weekday": [500 % 7], "yesterday": [demand.iloc[-1]]})
print("Tomorrow:", model.predict(tomorrow)[0])
