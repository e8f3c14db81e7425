"""`auto()` as an ONNX file in ONNX Runtime, beside the same model in Python."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import onnxruntime
import pandas as pd
from cascadekit_onnx import inputs_for, to_onnx

from benchmarks.timing import Row, race
from cascadekit import TrainingRowsWarning
from cascadekit_plugins import auto

TABLES = {
    "cabbage_vitamin_c": "regression",
    "credit_approval": "classification",
    "saratoga_house_price": "regression",
    "adult_income": "classification",
    "hepatic_injury": "classification",
}


def rows(data: Path) -> Iterator[Row]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name, task in TABLES.items():
        table = pd.read_parquet(data / "corpus" / f"{name}.parquet")
        X = table.iloc[:, :-1]
        model = auto(task=task).fit(X, table.iloc[:, -1])
        with warnings.catch_warnings(action="ignore", category=TrainingRowsWarning):
            exported = to_onnx(model)
        session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
        note = f"{len(exported.graph.input)} inputs, {exported.ByteSize() / 1e6:.1f} MB"
        for count in (1, 1000):
            batch = X.sample(count, replace=True, random_state=0)
            ours = partial(session.run, None, inputs_for(model, batch))
            work = f"auto() on {name} in ONNX Runtime, batch of {count:,}"
            yield Row(work, "predict", *race(ours, partial(model.predict, batch)), note=note)
        binding = session.io_binding()
        for column, cells in (inputs := inputs_for(model, X[:1])).items():
            if cells.dtype == object:
                break  # Strings cannot be bound.
            binding.bind_cpu_input(column, cells)
        else:
            binding.bind_output("prediction")
            times = race(
                partial(session.run_with_iobinding, binding), partial(model.predict, X[:1])
            )
            yield Row(f"The same, one row in {len(inputs)} bound inputs", "predict", *times)
