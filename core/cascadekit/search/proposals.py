"""What to try next: the portfolio, then other parameters and deeper graphs."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from attrs import define, evolve, field

from cascadekit.adapters.traits import deep_params
from cascadekit.engine.engine import Output
from cascadekit.engine.fingerprint import fingerprint
from cascadekit.search.candidate import Candidate
from cascadekit.search.graphs import Graphs
from cascadekit.search.trial import Trial

MAX_DEPTH = 3
GENERATION = 8
_PARENTS = 2
_DRAWS = 100


@define(eq=False)
class Proposal:
    """A candidate that is up for scoring, and what became of it.

    Attributes:
        candidate: What is tried. It is replaced by a cheaper version where time is short.
        origin: Where it comes from.
        loss: Its held-out loss, lower when better.
        output: Its held-out output, for as long as it may enter the blend.
    """

    candidate: Candidate
    origin: Literal["portfolio", "grown", "tuned"]
    loss: float = np.inf
    output: Output | None = None
    trial: Trial = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.trial = Trial(self.candidate.name, (), self.origin)


class Proposer:
    """Proposes by losses and a seed alone, never by a measured time, so that runs repeat.

    Args:
        portfolio: The candidates to begin with, in order.
        admitted: The caller's own list of the proposals that may enter the blend.
        graphs: Tells which candidates are equal.
        seed: Seeds the tuning.
        may_grow: Whether to put stages after others.
    """

    def __init__(
        self,
        portfolio: Sequence[Candidate],
        admitted: list[Proposal],
        graphs: Graphs,
        seed: int,
        may_grow: bool,
    ) -> None:
        self.portfolio = portfolio
        self.admitted = admitted
        self.graphs = graphs
        self.may_grow = may_grow
        self.rng = np.random.default_rng(seed)
        self.seen: dict[str, Proposal] = {}
        self._defaults: dict[str, dict[str, Any]] = {}

    def generations(self) -> Iterator[list[Proposal]]:
        """Yield lists of proposals that can be scored side by side.

        Their sizes do not depend on the number of workers, so neither do the results.
        """
        offered = (Proposal(candidate, "portfolio") for candidate in self.portfolio)
        generation = list(filter(self._is_new, offered))
        while generation:
            yield generation
            grown = filter(self._is_new, self._grown())
            tuned = filter(self._is_new, self._tuned())
            # A deeper graph costs several times as much, so there is one until tuning runs dry.
            found = [next(grown, None)]
            found += [next(tuned, None) or next(grown, None) for _ in range(GENERATION - 1)]
            generation = [proposal for proposal in found if proposal is not None]

    def _is_new(self, proposal: Proposal) -> bool:
        return self.seen.setdefault(self.graphs.key(proposal.candidate), proposal) is proposal

    def _grown(self) -> Iterator[Proposal]:
        """Put a stage of another class after the cheapest graph, then after the best ones."""
        if not self.may_grow:
            return
        best_of_kind: dict[object, Proposal] = {}
        for proposal in sorted(self.admitted, key=lambda proposal: proposal.loss):
            best_of_kind.setdefault(proposal.candidate.kind, proposal)
        for parent in [*self.admitted[:1], *list(best_of_kind.values())[:_PARENTS]]:
            if parent.trial.depth >= MAX_DEPTH:
                continue
            for child in self.portfolio:
                if child.kind == parent.candidate.kind or child.after:
                    continue
                for feeder in child.feeders:
                    yield Proposal(child.replace(after=[parent.candidate], feeder=feeder), "grown")

    def _tuned(self) -> Iterator[Proposal]:
        """Change a parameter or two of the best of a family, more often of a better family."""
        families = self._best_of_each_family()
        if not families:
            return
        odds = 1 / np.arange(2, len(families) + 2)
        for _ in range(_DRAWS):
            base = families[self.rng.choice(len(families), p=odds / odds.sum())]
            names = list(base.space)
            changes = {}
            for position in self.rng.permutation(len(names))[: self.rng.integers(1, 3)]:
                values = base.space[names[position]]
                changes[names[position]] = values[int(self.rng.integers(len(values)))]
            yield Proposal(self._changed(base, changes), "tuned")

    def _best_of_each_family(self) -> list[Candidate]:
        """Return, best first, a tunable candidate for each name and set of parents."""
        best: dict[tuple[str, ...], Candidate] = {}
        for proposal in sorted(self.seen.values(), key=lambda proposal: proposal.loss):
            candidate = proposal.candidate
            in_play = not candidate.after or proposal in self.admitted
            if candidate.space and proposal.loss < np.inf and in_play:
                best.setdefault((candidate.name, *map(self.graphs.key, candidate.after)), candidate)
        return list(best.values())

    def _changed(self, base: Candidate, changes: dict[str, Any]) -> Candidate:
        """Apply changes, leaving out default values so that equal stages are seen to be equal."""
        first = next(one for one in self.portfolio if one.name == base.name)
        if base.name not in self._defaults:
            self._defaults[base.name] = deep_params(first.make())
        defaults = self._defaults[base.name]
        changed = base.with_params(**changes)
        params = {
            name: value
            for name, value in changed.params.items()
            if name in first.params or fingerprint(value) != fingerprint(defaults.get(name, ...))
        }
        return evolve(changed, params=params)
