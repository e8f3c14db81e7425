"""The base of the portfolio's stages that change what another regressor learns or predicts."""

from typing import Any

from cascadekit import (
    Cascade,
    Columns,
    ColumnsRead,
    Saved,
    Stage,
    Training,
    Wiring,
    as_stage,
    component,
)
from cascadekit_plugins.learners.mrm.regressor import MRM


@component
class Wrapper(Stage):
    """Write `output`, and a `train` that calls `train_inner`.

    Args:
        stage: The regressor. By default `MRM()`.

    Attributes:
        stage_: The fitted regressor.
    """

    stage: Any = None

    task = "regression"
    takes_feeder = True

    saved_fields = Saved(stage_=Saved.instance(Stage))

    def _inner(self) -> Stage:
        return as_stage(MRM() if self.stage is None else self.stage)

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        self._inner().check(wiring)

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say how the regressor reads the table."""
        return Cascade().add("inner", MRM() if self.stage is None else self.stage).reading(columns)

    def train_inner(self, rows: Training) -> None:
        """Train a copy of the regressor, and keep it as `stage_`."""
        self.stage_ = self._inner().unfitted()
        self.stage_.train(rows)
