"""One graph that the search has tried, and the leaderboard of them all."""

from collections.abc import Sequence
from math import nan

import numpy as np
import pandas as pd
from attrs import asdict, define

from cascadekit.graph.node import Node


@define(slots=False, eq=False)
class Trial:
    """A graph, and how it did.

    Attributes:
        name: The name of its output stage, or of the blend.
        nodes: Its graph.
        origin: `"portfolio"`, `"grown"`, `"tuned"` or `"blend"`.
        status: `"scored"`, `"failed"`, or `"skipped"` for want of time.
        selection_score: Its held-out score. The search chose by these scores, so the best of them
            flatter their graphs: they are no estimate of future error.
        row_seconds: The time to predict one row, without reading that row from a DataFrame. That
            of a blend is the sum of its parents'.
        seconds: The time that the search spent on it.
        note: Why it failed or was skipped.
    """

    name: str
    nodes: tuple[Node, ...]
    origin: str
    status: str = "skipped"
    selection_score: float = nan
    row_seconds: float = nan
    seconds: float = 0.0
    note: str = ""

    def fail(self, error: Exception) -> None:
        """Record a failure, which voids any score."""
        self.status, self.note = "failed", str(error)
        self.selection_score = self.row_seconds = nan

    @property
    def depth(self) -> int:
        """The number of learners on the longest path."""
        depths: dict[str, int] = {}
        for node in self.nodes:
            own = getattr(node.stage, "kind", "") != "selector"
            depths[node.name] = own + max((depths[name] for name in node.after), default=0)
        return max(depths.values(), default=0)


def leaderboard(trials: Sequence[Trial], best: str, greater_is_better: bool) -> pd.DataFrame:
    """Return a row per trial: the chosen one, then the others by selection score."""
    table = pd.DataFrame(
        asdict(trial, recurse=False)
        | {"depth": trial.depth, "stages": ", ".join(node.name for node in trial.nodes)}
        for trial in trials
    ).set_index("name")
    table = table.sort_values(
        ["selection_score", "row_seconds"], ascending=[not greater_is_better, True], kind="stable"
    )
    quickest_better = table["row_seconds"].cummin().shift(fill_value=np.inf)
    table["on_front"] = table["row_seconds"] < quickest_better
    table["chosen"] = table.index == best
    table = table.sort_values("chosen", ascending=False, kind="stable")
    first = ["selection_score", "chosen", "row_seconds", "on_front", "depth", "origin"]
    return table[[*first, "stages", "seconds", "status", "note"]]
