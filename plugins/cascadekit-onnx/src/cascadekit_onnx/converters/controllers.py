"""The stages that hold another."""

from itertools import combinations
from typing import Any

import numpy as np

from cascadekit import Controller, Law
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer, Rows

# A law crosses its first columns only, and keeps its result finite.
_CROSSED = 3
_LARGEST = 1e100


def learner(stage: Controller, rows: Rows) -> Answer:
    """Convert a controller that only changes how its learner is trained."""
    return rows.answer(stage.stage_)


def enriched(stage: Any, rows: Rows, made: list[Tensor]) -> Answer:
    """Convert the learner of a controller that has `made` more columns for it."""
    if not made:
        return rows.answer(stage.stage_)
    return rows.join(rows.graph.concat(made), _made_names(stage, rows)).answer(stage.stage_)


def _made_names(stage: Any, rows: Rows) -> list[str]:
    count = stage.new_columns(np.zeros((1, len(rows.columns.names)))).shape[1]
    prefix = "made_"
    while any(name.startswith(prefix) for name in rows.columns.names):
        prefix += "_"
    return [f"{prefix}{number}" for number in range(count)]


def forecaster(stage: Any, rows: Rows) -> Tensor:
    clock = rows.select([rows.columns.names[rows.columns.position(stage.time)]])
    # This refuses a date, and with it the seasons, which need one.
    clock.cells([0])
    rest = rows.answer(stage.stage_).output
    if stage.trend_ is None:
        return rest
    line = clock.answer(stage.trend_).output
    return rest * line.op("Exp") if stage.log else rest + line


def bounded(stage: Any, rows: Rows) -> Tensor:
    output = rows.answer(stage.stage_).output
    if stage.log:
        highest = np.log(stage.high_ + stage.offset_)
        output = output.clip(high=highest).op("Exp") * stage.factor_ - stage.offset_
    output = output.clip(stage.low_, stage.high_)
    if not stage.laws_:
        return output
    nothing = output.part(0, 1) * 0.0
    by_laws = rows.graph.concat([_by_law(law, rows) if law else nothing for law in stage.laws_])
    output = output + (by_laws - stage.lift_)
    return output.clip(stage.low_) if stage.positive else output


def _by_law(law: Law, rows: Rows) -> Tensor:
    """Follow a law, with the margin of one range that `Bounded` gives it."""
    graph = rows.graph
    cells = rows.cells(law.columns)
    is_quantity = graph.constant(np.isnan(law.levels), bool)
    cells = is_quantity.where(cells, cells.equals(law.levels).astype(float))
    room = law.high - law.low
    cells = cells.isnan().where(law.typical, cells.clip(law.low - room, law.high + room))
    centred = cells - law.typical
    terms = []
    for power in law.powers:
        if power in (1, 2, 3):
            terms.append(centred.op("Pow", power))
            continue
        is_positive = graph.constant(law.low > 0, bool)
        amounts = is_positive.where((cells > 0).where(cells, law.low), 1.0)
        bent = amounts.op("Pow", power) if power else amounts.op("Log")
        terms.append(is_positive.where(bent, centred))
    if law.crossed:
        for first, second in combinations(range(min(len(law.columns), _CROSSED)), 2):
            terms.append(centred.take([first]) * centred.take([second]))
    total = graph.concat(terms) @ law.slopes[1:, None] + law.slopes[0]
    if law.target_power == 0:
        total = total.clip(high=np.log(_LARGEST)).op("Exp")
    elif law.target_power == -1:
        total = 1 / total.clip(1 / _LARGEST)
    least, most = law.limits
    return total.clip(least - (most - least), most + (most - least))
