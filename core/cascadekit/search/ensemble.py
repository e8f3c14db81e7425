"""The best graph so far: which scored proposals it blends, and whether a new one may join."""

import math
import warnings
from typing import NamedTuple

import numpy as np

from cascadekit.engine.engine import Output
from cascadekit.errors import CascadeError
from cascadekit.graph.node import Node
from cascadekit.search.candidate import Candidate
from cascadekit.search.graphs import Graphs
from cascadekit.search.proposals import Proposal
from cascadekit.search.runner import Runner
from cascadekit.search.trial import Trial

# What a graph must gain to be kept: a share of the loss, and standard errors over the folds.
# Variants that gain by luck do no harm in a blend, but a deeper graph costs more for ever after.
LEAST_GAIN = {"portfolio": (0.0, 0.0), "tuned": (0.0, 0.0), "grown": (0.01, 1.5)}
_LEAST_CORRECTION = 0.005


class Blend(NamedTuple):
    """A graph that could be the search's result.

    Attributes:
        trial: Its graph and its score.
        members: The proposals whose outputs it combines: perhaps just one.
        output: Its held-out output.
    """

    trial: Trial
    members: list[Proposal]
    output: Output


class Ensemble:
    """Decides on each scored proposal, by losses alone.

    Attributes:
        admitted: The proposals that the selector chooses from.
        best: The best graph so far.
    """

    def __init__(self, runner: Runner, graphs: Graphs, selector: Candidate | None) -> None:
        self.runner = runner
        self.graphs = graphs
        self.selector = selector
        self.admitted: list[Proposal] = []
        self.best: Blend | None = None
        self._selector_name = "" if selector is None else graphs.new_name(selector.name)

    def improved_by(self, proposal: Proposal) -> Blend | None:
        """Return the graph that should replace `best` now that `proposal` is scored, if any."""
        assert proposal.output is not None
        in_portfolio = proposal.origin == "portfolio"
        if not in_portfolio and not self._beats_its_parts(proposal):
            return None
        alone = Blend(proposal.trial, [proposal], proposal.output)
        # For a metric of labels, even one learner needs the selector: it sets the threshold.
        has_classes = self.runner.data.target.classes is not None
        by_labels = has_classes and not self.runner.metric.needs_probabilities
        if self.best is None and not by_labels:
            return alone
        try:
            blend = alone if self.selector is None else self._blend_with(proposal, self.selector)
        except CascadeError as error:  # A selector's fault must not cost the search its learners.
            warnings.warn(f"Candidates are compared unblended. {error}", stacklevel=2)
            return self._if_better(alone, proposal)
        if blend is None:
            return None
        # A selector with one parent earns its place only by correcting that parent.
        if blend.members == [proposal] and not self._gains(alone, blend, _LEAST_CORRECTION):
            blend = alone
        # Within the portfolio the selector decides: it may trade a little score for caution.
        if in_portfolio and self.selector is not None:
            return blend
        return self._if_better(blend, proposal)

    def _if_better(self, blend: Blend, proposal: Proposal) -> Blend | None:
        if self.best is None or self._gains(self.best, blend, *LEAST_GAIN[proposal.origin]):
            return blend
        return None

    def _beats_its_parts(self, proposal: Proposal) -> bool:
        # A mere copy of a good graph can seem to help a blend, by drawing weight from the others.
        candidate = proposal.candidate
        parents = {self.graphs.key(parent) for parent in candidate.after}
        for other in self.admitted if parents else ():
            is_parent = self.graphs.key(other.candidate) in parents
            is_unfed_twin = other.candidate.name == candidate.name and not other.candidate.after
            if (is_parent or is_unfed_twin) and other.loss <= proposal.loss:
                return False
        return True

    def _blend_with(self, proposal: Proposal, selector: Candidate) -> Blend | None:
        """Blend the admitted proposals and a new one. Return None if the selector drops it."""
        members = [*self.admitted, proposal]
        while True:
            parents = [member.trial.name for member in members]
            last = Node.of(self._selector_name, selector.make(), parents)
            graph = (*self.graphs.nodes(*(member.candidate for member in members)), last)
            outputs = {member.trial.name: member.output for member in members if member.output}
            kept, blended = self.runner.blend(self.runner.bind(graph), outputs)
            members = [member for member in members if member.trial.name in kept]
            if proposal not in members:
                return None
            # Otherwise again without those dropped, so that the score is that of the result.
            if len(members) == len(parents):
                break
        row_seconds = sum(member.trial.row_seconds for member in members)
        score = self.runner.score(blended)
        trial = Trial(self._selector_name, graph, "blend", "scored", score, row_seconds)
        return Blend(trial, members, blended)

    def _gains(self, old: Blend, new: Blend, share: float, standard_errors: float = 0.0) -> bool:
        """Tell whether `new` has less loss than `old`, by this share and this many errors."""
        loss = self.runner.metric.loss
        before = loss(old.trial.selection_score)
        if before - loss(new.trial.selection_score) <= share * abs(before):
            return False
        if not standard_errors:
            return True
        losses = np.array([self.runner.fold_losses(blend.output) for blend in (old, new)])
        losses = losses[:, np.isfinite(losses).all(axis=0)]
        gains = losses[0] - losses[1]
        if len(gains) < 3:
            return True
        return bool(gains.mean() > standard_errors * gains.std(ddof=1) / math.sqrt(len(gains)))
