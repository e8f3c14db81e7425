"""What a finished search shows, and what it keeps in a model file."""

import numpy as np
import pandas as pd
from attrs import asdict

from cascadekit.builder import CascadeBuilder, fitted_cascade
from cascadekit.cascade import Cascade
from cascadekit.errors import ParameterError, hint
from cascadekit.graph.node import Node
from cascadekit.search.trial import Trial
from cascadekit.stages.parameters import clone
from cascadekit.state import SavedState, State

_TEXTS = ("name", "origin", "status", "note")
_NUMBERS = ("selection_score", "row_seconds", "seconds")
_LEADERBOARD = (
    "selection_score",
    "chosen",
    "row_seconds",
    "on_front",
    "depth",
    "origin",
    "stages",
    "seconds",
    "status",
    "note",
)


class SearchResult(CascadeBuilder):
    """The base of estimators that choose their graph by a search.

    Attributes:
        best_cascade_: The chosen `Cascade`, fitted on all rows.
        best_name_: Its name in `leaderboard_`.
        trials_: Each `Trial`, in the order of the search.
        split_: How the rows were split, in words.
        interrupted_: Whether Ctrl-C ended the search.
        greater_is_better_: The direction of the scores.
    """

    best_name_: str
    trials_: list[Trial]
    split_: str
    interrupted_: bool
    greater_is_better_: bool

    def adopt_search(self, search: "SearchResult") -> None:
        """Keep the cascade and the trials of a finished search as the result of `fit`.

        Args:
            search: A fitted search.

        Raises:
            NotFittedError: If it is not fitted.
        """
        self.adopt(fitted_cascade(search))
        self.read_state(SavedState(search.write_state()))

    @property
    def leaderboard_(self) -> pd.DataFrame:
        """A row per trial: the chosen one, then the others by selection score.

        `selection_score` is what the search chose by, so it flatters the winner. For an estimate
        of future error, pass the search itself to `evaluate`.
        """
        fitted_cascade(self)
        table = pd.DataFrame([asdict(trial, recurse=False) for trial in self.trials_])
        table["depth"] = [trial.depth for trial in self.trials_]
        table["stages"] = [", ".join(node.name for node in nodes) for nodes in table["nodes"]]
        table = table.set_index("name").sort_values(
            ["selection_score", "row_seconds"],
            ascending=[not self.greater_is_better_, True],
            kind="stable",
        )
        quickest_better = table["row_seconds"].cummin().shift(fill_value=np.inf)
        table["on_front"] = table["row_seconds"] < quickest_better
        table["chosen"] = table.index == self.best_name_
        return table.sort_values("chosen", ascending=False, kind="stable")[list(_LEADERBOARD)]

    @property
    def front_(self) -> pd.DataFrame:
        """The rows of `leaderboard_` that no other beats in both score and time per row."""
        table = self.leaderboard_
        return table[table["on_front"]]

    @property
    def levels_(self) -> pd.DataFrame:
        """What each level gained: a row for the best graph of each depth, then one for the blend.

        `gain` is how much better its selection score is than the best of the rows above, in the
        metric's own unit: negative if it is worse. `kept` says whether `best_cascade_` blends a
        graph of that depth.
        """
        board = self.leaderboard_
        scored = board[board["status"] == "scored"].rename_axis("best").reset_index()
        sign = 1 if self.greater_is_better_ else -1
        graphs = scored[scored["origin"] != "blend"]
        graphs = graphs.iloc[np.argsort(-sign * graphs["selection_score"], kind="stable")]
        table = graphs.drop_duplicates("depth").sort_values("depth")

        chosen = scored.iloc[:1]
        is_blend = chosen["origin"].item() == "blend"
        members = self.best_cascade_.stages[-1].after if is_blend else [self.best_name_]
        table["kept"] = table["depth"].isin(board.loc[list(members), "depth"])
        table["level"] = [f"depth {depth}" for depth in table["depth"]]
        if is_blend:
            table = pd.concat([table, chosen.assign(kept=True, level="blend")])
        table = table.set_index("level")
        merit = sign * table["selection_score"]
        table["gain"] = merit - merit.cummax().shift()
        return table[["best", "selection_score", "gain", "kept"]]

    def cascade(self, name: str) -> Cascade:
        """Return the graph of a row of `leaderboard_`.

        Args:
            name: The row's name.

        Returns:
            An unfitted cascade with the settings of `best_cascade_`.

        Raises:
            ParameterError: If no scored row has that name.
        """
        best = fitted_cascade(self)
        graphs = {trial.name: trial.nodes for trial in self.trials_ if trial.status == "scored"}
        if name not in graphs:
            raise ParameterError(
                f"The leaderboard has no scored graph {name!r}. {hint(name, graphs)}"
            )
        return best.with_stages(clone(graphs[name]))

    def write_state(self) -> State:
        return {
            **write_trials(self.trials_),
            "best_name": self.best_name_,
            "split": self.split_,
            "interrupted": self.interrupted_,
            "greater_is_better": self.greater_is_better_,
        }

    def read_state(self, state: SavedState) -> None:
        nodes = state.value("nodes")
        are_nodes = isinstance(nodes, list | tuple) and all(isinstance(n, Node) for n in nodes)
        state.require(are_nodes, "nodes", "is not a list of stages")
        self.trials_ = [_read_trial(part, nodes) for part in state.parts("trials")]
        self.best_name_ = str(state.value("best_name"))
        is_known = any(trial.name == self.best_name_ for trial in self.trials_)
        state.require(is_known, "best_name", "is not among the trials")
        self.split_ = str(state.value("split"))
        self.interrupted_ = bool(state.value("interrupted"))
        self.greater_is_better_ = bool(state.value("greater_is_better"))


def write_trials(trials: list[Trial]) -> State:
    """Return the state of some trials. Blends repeat nodes, so a graph is a list of positions."""
    positions: dict[Node, int] = {}
    states = []
    for trial in trials:
        graph = [positions.setdefault(node, len(positions)) for node in trial.nodes]
        facts = {name: getattr(trial, name) for name in (*_TEXTS, *_NUMBERS)}
        if trial.status == "failed":  # An error's message may quote a cell.
            facts["note"] = "A model file does not keep the cause."
        states.append({**facts, "graph": graph})
    return {"nodes": list(positions), "trials": states}


def _read_trial(state: SavedState, nodes: list[Node]) -> Trial:
    graph = state.value("graph")
    in_range = isinstance(graph, list | tuple) and all(
        isinstance(position, int) and 0 <= position < len(nodes) for position in graph
    )
    state.require(in_range, "graph", "is not a list of positions among the stages")
    facts = {name: state.number(name) for name in _NUMBERS}
    facts |= {name: str(state.value(name)) for name in _TEXTS}
    return Trial(nodes=tuple(nodes[position] for position in graph), **facts)
