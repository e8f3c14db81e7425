"""Replays the portfolio's store: its order, its blend and the rule for tuning, on unseen tables."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from benchmarks.portfolio import corpus, options
from cascadekit.search.learning.choosing import choose
from cascadekit.search.learning.learn import record_all
from cascadekit.search.learning.recording import Record
from cascadekit.search.learning.replay import Replay
from cascadekit.search.portfolio import class_name, size_of
from cascadekit_plugins.portfolio.pool import pool

FOLDS = 4
# So that no one table decides a mean.
MOST_CHANGE = 0.3

Losses = Callable[[Replay, list[str]], dict[str, float]]


def held_out_orders(replays: list[Replay]) -> list[list[str]]:
    """Return for each draw the order that was learned without any draw of its table."""
    folds = pd.factorize(pd.Series([replay.record.table for replay in replays]))[0] % FOLDS
    learned = [
        choose(pool, [replay for replay, own in zip(replays, folds, strict=True) if own != fold])
        for fold in range(FOLDS)
    ]
    return [
        [name for name in learned[fold].order(replay.record.problem) if name in replay.positions]
        for replay, fold in zip(replays, folds, strict=True)
    ]


def within(record: Record, names: Iterable[str], seconds: float) -> list[str]:
    """Take the names in turn, passing over those for which the time is too short."""
    taken = []
    for name in names:
        if record.cells[name].seconds <= seconds or not taken:
            taken.append(name)
            seconds -= record.cells[name].seconds
    return taken


def orders(replay: Replay, order: list[str]) -> dict[str, float]:
    record = replay.record
    cheapest = sorted(record.cells, key=lambda name: record.cells[name].seconds)
    whole = sum(cell.seconds for cell in record.cells.values())
    found = {"best single in hindsight": min(replay.loss([name]) for name in record.cells)}
    for share in (0.1, 0.25, 0.5):
        for words, names in (("learned", order), ("cheapest first", cheapest)):
            taken = within(record, names, share * whole)
            found[f"{share:.0%} of the time, {words}"] = replay.loss(taken)
    return found | {"all learned": replay.loss(order), "whole pool": replay.loss(record.cells)}


def blends(replay: Replay, order: list[str]) -> dict[str, float]:
    record = replay.record
    found = {f"caution {c}": Replay(record, c).loss(order) for c in (30, 3, 10, 100, 300)}
    best = min(order, key=lambda name: replay.held_out_losses([name]).mean())
    return found | {"best on held-out rows": replay.loss([best])}


def fold_models(replay: Replay, order: list[str]) -> dict[str, float]:
    record = replay.record
    if len(record.held_out_y) < record.problem.rows:
        return {}
    cells = {name: cell._replace(test=cell.test_by_folds) for name, cell in record.cells.items()}
    averaged = Replay(record._replace(cells=cells))
    return {"refitted": replay.loss(order), "mean of fold models": averaged.loss(order)}


def tuning(replay: Replay, order: list[str]) -> dict[str, float]:
    """Let the rest of the pool stand for the variants that tuning offers after half the order."""
    start = order[: (len(order) + 1) // 2]
    variants = [name for name in replay.positions if name not in start]

    def admitted(standard_errors: float) -> list[str]:
        members = start
        for name in variants:
            gains = replay.held_out_losses(members) - replay.held_out_losses([*members, name])
            if gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)):
                members = [*members, name]
        return members

    return {
        "no variants": replay.loss(start),
        "those that gain a standard error": replay.loss(admitted(1)),
        "those that gain": replay.loss(admitted(0)),
        "all, as the blend weighs them": replay.loss([*start, *variants]),
    }


def compare(losses: Losses, replays: list[Replay], orders: list[list[str]]) -> pd.DataFrame:
    """Return for each class the mean change of the test loss in percent, from the first row."""
    rows = []
    for replay, order in zip(replays, orders, strict=True):
        record = replay.record
        if found := losses(replay, order):
            logs = np.log(pd.Series(found))
            changes = (logs - logs.iloc[0]).clip(-MOST_CHANGE, MOST_CHANGE)
            kind = class_name(record.problem.task[:5], size_of(record.problem))
            rows.append({"class": kind, "draws": record.weight, **100 * record.weight * changes})
    sums = pd.DataFrame(rows).groupby("class").sum()
    sums.loc["all"] = sums.sum()
    draws = sums.pop("draws")
    return sums.div(draws, axis=0).assign(draws=draws).T.round(2)


def main() -> None:
    args = options(__doc__).parse_args()
    records = record_all(pool, corpus(args.data), args.store, args.samples, args.seconds, args.jobs)
    replays = [Replay(record) for record in records]
    unseen = held_out_orders(replays)
    for losses in (orders, blends, fold_models, tuning):
        print(f"\n## {losses.__name__}\n\n{compare(losses, replays, unseen).to_string()}")


if __name__ == "__main__":
    main()
