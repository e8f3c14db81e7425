"""Orders candidates greedily, by what each adds to the blend of those before it per second."""

from collections.abc import Sequence

import numpy as np

from cascadekit.arrays import Array
from cascadekit.search.learning.recording import Record
from cascadekit.search.learning.replay import Replay
from cascadekit.search.portfolio import SIZES, Portfolio, class_name, size_of
from cascadekit.search.pricing import fit_costs

# Tables of the next size count this much, which steadies a class that has few of its own.
_NEXT_SIZE_WEIGHT = 0.25
# What any member costs in blending and at prediction, as a share of a usual candidate's time.
_PRICE_OF_A_MEMBER = 0.5
_LEAST_GAIN = 0.001


def choose(candidates: object, replays: Sequence[Replay]) -> Portfolio:
    """Return the portfolio that these draws suggest."""
    orders = {}
    costs: dict[str, dict[str, dict[str, float]]] = {}
    untimed: list[str] = []
    for task in sorted({replay.record.problem.task for replay in replays}):
        own = [replay for replay in replays if replay.record.problem.task == task]
        for size in range(len(SIZES)):
            orders[class_name(task, size)] = _order(own, size)
        records = [replay.record for replay in own]
        largest = max(size_of(record.problem) for record in records)
        untimed += (class_name(task, size) for size in range(largest + 1, len(SIZES)))
        names = sorted({name for record in records for name in record.cells})
        costs[task] = {name: _costs(name, records) for name in names}
    return Portfolio(candidates, orders, costs, untimed)


def _order(replays: Sequence[Replay], size: int) -> list[str]:
    records = [replay.record for replay in replays]
    distances = np.array([abs(size_of(record.problem) - size) for record in records])
    weights = _NEXT_SIZE_WEIGHT**distances * [record.weight for record in records]
    weights /= weights.sum()
    nearest = [records[i] for i in np.flatnonzero(distances == distances.min())]
    names = sorted({name for record in nearest for name in record.cells})
    prices = {name: weights @ [_price(name, record) for record in records] for name in names}

    def regrets(members: list[str]) -> Array:
        return np.array([replay.regret(members) for replay in replays])

    order: list[str] = []
    # First come those that gain on average. With time to spare, the rest are worth a try for what
    # they gain on some tables, since what they lose on the others is mostly noise.
    for most_loss in (np.inf, 0.0):
        while True:
            before = regrets(order)
            gains = {
                name: weights @ (before - regrets([*order, name])).clip(-most_loss)
                for name in names
                if name not in order
            }
            useful = [name for name, gain in gains.items() if gain > _LEAST_GAIN]
            if not useful:
                break
            order.append(max(useful, key=lambda name: gains[name] / prices[name]))
    # A search needs one learner, even where none is better than a constant.
    return order or [min(names, key=lambda name: weights @ regrets([name]))]


def _price(name: str, record: Record) -> float:
    """Return a candidate's time over the median one's, so that large tables do not decide alone."""
    if name not in record.cells:
        return 0.0
    usual = np.median([cell.seconds for cell in record.cells.values()])
    return _PRICE_OF_A_MEMBER + record.cells[name].seconds / max(float(usual), 1e-6)


def _costs(name: str, records: Sequence[Record]) -> dict[str, float]:
    timed = [record for record in records if name in record.cells]
    seconds = [record.cells[name].seconds for record in timed]
    return fit_costs([record.problem for record in timed], seconds)
