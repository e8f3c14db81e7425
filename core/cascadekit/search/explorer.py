"""The course of a search: score proposals, keep the best graph, and reserve the time to fit it."""

import math
from collections.abc import Iterator, Sequence

from cascadekit.search.candidate import Candidate
from cascadekit.search.clock import Clock, OutOfTime
from cascadekit.search.costs import Costs
from cascadekit.search.ensemble import Blend, Ensemble
from cascadekit.search.graphs import Graphs
from cascadekit.search.progress import Report
from cascadekit.search.proposals import GENERATION, Proposal, Proposer
from cascadekit.search.runner import Runner
from cascadekit.search.scoring import ProposalScorer
from cascadekit.search.trial import Trial

_SKIPS_IN_A_ROW = 50
# Among candidates that need less than this, the earliest counts as the cheapest.
_NO_TIME = 0.05


class Explorer:
    """Has a `best` trial at every moment, and the time to fit it, so it may be stopped at any.

    Attributes:
        trials: What has been tried, in order.
    """

    def __init__(
        self, runner: Runner, clock: Clock, selector: Candidate | None, report: Report
    ) -> None:
        self.runner = runner
        self.clock = clock
        self.report = report
        self.trials: list[Trial] = []
        self._graphs = Graphs()
        self._costs = Costs(self._graphs, len(runner.pilot[0]) / len(runner.rows))
        self._scorer = ProposalScorer(runner, clock, self._graphs, self._costs, self._need)
        self._ensemble = Ensemble(runner, self._graphs, selector)
        self._fitted: list[Proposal] = []
        self._skipped: dict[Proposal, float] = {}
        self._skips_in_a_row = 0
        self._reading_seconds = clock.reserved
        self._blending_seconds = 0.0

    @property
    def best(self) -> Trial | None:
        """The trial of the best graph so far."""
        return None if self._ensemble.best is None else self._ensemble.best.trial

    def explore(self, portfolio: Sequence[Candidate], limit: int | None) -> None:
        """Try proposals until they, the time or `limit` run out."""
        seed = self.runner.rows.rules.seed
        # A fed stage needs its parents' output for every fold.
        may_grow = len(self.runner.folds) == len(self.runner.rows.folds)
        proposer = Proposer(portfolio, self._ensemble.admitted, self._graphs, seed, may_grow)
        for batch in self._batches(proposer, limit):
            self._try(batch)
            out_of_time = self._skips_in_a_row and self.clock.spare() <= 0
            if out_of_time or self._skips_in_a_row > _SKIPS_IN_A_ROW:
                break
        # If nothing fitted within the budget, overrun it, so that `fit` returns a model.
        self.clock.binding = False
        for proposal in sorted(self._skipped, key=self._skipped.__getitem__):
            if self.best is None:
                self.trials.remove(proposal.trial)
                self._try([Proposal(proposal.candidate, "portfolio")])

    def finish(self) -> None:
        """Fit the best graph's stages on all rows, and do without any that fails only now."""
        binding, self.clock.binding = self.clock.binding, False
        while due := self._unfitted_members():
            # The longest first, so that all workers end at about the same time.
            due.sort(key=lambda member: -member.trial.seconds)
            jobs = [self.runner.bind(member.trial.nodes).model() for member in due]
            results = self.runner.do_all(jobs)
            self._fitted += due
            for member, (result, _) in zip(due, results, strict=True):
                if isinstance(result, Exception):
                    self._withdraw(member, result)
        self.clock.binding = binding
        self.clock.reserved = self._final_seconds([])

    def _batches(self, proposer: Proposer, limit: int | None) -> Iterator[list[Proposal]]:
        left = math.inf if limit is None else limit
        for generation in proposer.generations():
            generation = generation[: int(min(left, len(generation)))]
            left -= len(generation)
            while generation:
                size = self._batch_size(len(generation))
                yield generation[:size]
                generation = generation[size:]
            if not left:
                return

    def _batch_size(self, waiting: int) -> int:
        """Workers idle at the end of each batch, but its times tell what the next will cost."""
        workers = self.runner.workers
        if workers == 1 or self.best is None:  # A model is then soon in hand.
            return workers
        if self.clock.budget == math.inf:
            return waiting
        return max(GENERATION, workers)

    def _try(self, batch: list[Proposal]) -> None:
        try:
            errors = self._scorer.score(batch)
        except KeyboardInterrupt:
            for proposal in batch:
                proposal.trial.note = "The search was interrupted."
                self._record(proposal.trial)
            raise
        for proposal in batch:
            error, trial = errors.get(proposal), proposal.trial
            if trial.nodes and any(other.nodes[-1:] == trial.nodes[-1:] for other in self.trials):
                self._skips_in_a_row += 1  # Its cheaper version turned out to be an earlier trial.
            elif isinstance(error, OutOfTime) and proposal.origin != "portfolio":
                self._skips_in_a_row += 1
            else:
                self._skips_in_a_row = 0
                trial.name = self._graphs.name(proposal.candidate)
                self._record(trial)
                self._judge(proposal, error)
                self.report(trial, self.best)

    def _record(self, trial: Trial) -> None:
        if any(other.name == trial.name for other in self.trials):
            trial.name = self._graphs.new_name(trial.name)  # Each blend after the first.
        self.trials.append(trial)

    def _judge(self, proposal: Proposal, error: Exception | None) -> None:
        try:
            if error is not None:
                raise error
            self._admit(proposal)
        except OutOfTime as reason:
            proposal.trial.note = str(reason)
            self._skipped[proposal] = max(reason.needed, _NO_TIME)
        except Exception as failure:
            proposal.trial.fail(failure)

    def _admit(self, proposal: Proposal) -> None:
        start = self.clock.elapsed()
        blend = self._ensemble.improved_by(proposal)
        self._blending_seconds = self.clock.elapsed() - start
        if blend is not None:
            self._keep(blend)
        if blend is not None or proposal.origin == "portfolio":
            self._ensemble.admitted.append(proposal)
        else:
            proposal.output = None

    def _keep(self, blend: Blend) -> None:
        final = self._final_seconds(blend.members)
        if self.best is not None and final > self.clock.reserved:
            self.clock.need(final - self.clock.reserved)
        if blend.trial.origin == "blend":
            blend.trial.seconds = self._blending_seconds
            self._record(blend.trial)
        self._ensemble.best = blend
        self.clock.reserved = final

    def _withdraw(self, proposal: Proposal, error: Exception) -> None:
        """Void every trial that holds a proposal's stage, and blend the others again."""
        for trial in self.trials:
            if proposal.trial.nodes[-1] in trial.nodes:
                trial.fail(error)
        proposal.loss = math.inf
        others = [other for other in self._ensemble.admitted if other.trial.status == "scored"]
        self._ensemble.best = None
        self._ensemble.admitted.clear()
        for other in others:
            self._admit(other)

    def _unfitted_members(self) -> list[Proposal]:
        members = [] if self._ensemble.best is None else self._ensemble.best.members
        return [member for member in members if member not in self._fitted]

    def _need(self, seconds: float) -> None:
        seconds += self._blending_seconds
        spare = self.clock.spare()
        if seconds > spare and self._unfitted_members():
            # Those final fits are due anyway, and what was reserved for them may prove too much.
            for_fits = self.clock.reserved - self._final_seconds([])
            if seconds < spare + for_fits / 2:
                self.finish()
        self.clock.need(seconds)

    def _final_seconds(self, members: Sequence[Proposal]) -> float:
        """Estimate what it would take from now to return a blend of these members."""
        fits = self._costs.final(
            [member.candidate for member in members], [done.candidate for done in self._fitted]
        )
        fitting = max(sum(fits) / self.runner.workers, *fits, 0.0)
        return self._reading_seconds + self._blending_seconds + fitting
