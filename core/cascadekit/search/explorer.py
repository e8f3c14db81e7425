"""The course of a search: price a proposal, score it, and blend it with the best so far."""

import math
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from joblib import effective_n_jobs

from cascadekit.engine.engine import Output
from cascadekit.engine.run import Run
from cascadekit.errors import StageError
from cascadekit.graph.node import Node
from cascadekit.search.bench import Bench
from cascadekit.search.candidate import Candidate, unique
from cascadekit.search.clock import Clock, OutOfTime
from cascadekit.search.proposals import Proposal, Proposer
from cascadekit.search.trial import Trial

# What a graph must gain to be kept: a share of the loss, and standard errors over the folds.
# Among many tries some gain by luck, and a deeper graph costs more for ever after.
HURDLES = {"tuned": (0.003, 1.0), "grown": (0.01, 1.5)}
_SAMPLE_ROWS = 250
_SKIPS_IN_A_ROW = 30


class Explorer:
    """Holds the best graph so far at every moment, so that it may be stopped at any.

    Attributes:
        best: The best trial so far.
        members: The proposals whose stages are in it.
    """

    def __init__(
        self,
        bench: Bench,
        clock: Clock,
        selector: Candidate | None,
        report: Callable[[Trial, Trial | None], None],
    ) -> None:
        self.bench, self.clock, self.selector, self.report = bench, clock, selector, report
        self.trials: list[Trial] = []
        self.admitted: list[Proposal] = []
        self.members: list[Proposal] = []
        self.best: Trial | None = None
        self._best_losses = np.empty(0)
        self._finished: set[Proposal] = set()
        self._loaded: set[type] = set()
        self._outputs: dict[Proposal, Output] = {}
        self._workers = min(effective_n_jobs(bench.n_jobs), max(len(bench.rows.folds) - 1, 1))
        # The final cascade reads, splits and hashes the table once more.
        self._reading = clock.reserved
        self._blending = 0.0
        self._growth = 1.1 * (len(bench.rows) / len(bench.pilot[0])) ** 1.5

    def explore(self, portfolio: Sequence[Candidate], limit: int | None) -> None:
        """Try proposals until they, the time or `limit` run out."""
        skips = 0
        for proposal in islice(
            Proposer(portfolio, self.admitted, self.bench.rows.rules.seed), limit
        ):
            trial = self._attempt(proposal)
            skips = skips + 1 if trial.status == "skipped" and trial.origin != "portfolio" else 0
            if skips:
                self.trials.pop()
            else:
                self.report(trial, self.best)
            if skips > _SKIPS_IN_A_ROW:
                return

    def _attempt(self, proposal: Proposal) -> Trial:
        candidate, parent = proposal.candidate, proposal.parent and proposal.parent.trial
        name = candidate.name if parent is None else f"{candidate.name}_after_{parent.name}"
        trial = proposal.trial = Trial(self._new_name(name), (), proposal.origin)
        self.trials.append(trial)
        start = self.clock.elapsed()
        try:
            after = parent and parent.name
            node = Node.of(
                trial.name, candidate.stage, after, proposal.feeder, None, candidate.target
            )
            trial.nodes = (*(parent.nodes if parent else ()), node)
            self._score(proposal, trial, self.bench.bind(trial.nodes))
            self._admit(proposal)
        except OutOfTime as reason:
            trial.note = str(reason)
        except Exception as error:
            trial.status, trial.note = "failed", str(error)
        except KeyboardInterrupt:
            trial.note = "The search was interrupted."
            raise
        finally:
            trial.seconds = self.clock.elapsed() - start
        return trial

    def _new_name(self, name: str) -> str:
        taken = [trial.name for trial in self.trials]
        return unique(name, taken if self.selector is None else [*taken, self.selector.name])

    def _need(self, seconds: float) -> None:
        if self.best is None:
            return  # A late model is of more use than none.
        if seconds > self.clock.spare():
            # The final fits are due anyway, and what was reserved for them may turn out too much.
            self._finish()
        self.clock.need(seconds)

    def _finish(self) -> None:
        assert self.best is not None
        if not self._finished.issuperset(self.members):
            self.bench.do(self.bench.bind(self.best.nodes).model())
            self._finished.update(self.members)
        self.clock.reserved = self._final_seconds(self.members)

    def _final_seconds(self, members: Sequence[Proposal]) -> float:
        fits = sum(member.seconds for member in members if member not in self._finished)
        return self._reading + self._blending + self._growth * fits

    def _score(self, proposal: Proposal, trial: Trial, run: Run) -> None:
        bench, clock, candidate = self.bench, self.clock, proposal.candidate
        others = (bench.fold_share - 1) / self._workers
        expected = self._expected_seconds(proposal, run)
        setup = 0.0 if type(candidate.stage) in self._loaded else candidate.setup
        self._need(max(setup + expected, expected * (1 + others + self._growth) + self._blending))
        start = clock.elapsed()
        trial.row_seconds = math.nan
        bench.do(run.output(*bench.pilot), lambda: self._need_now(0))
        row_seconds = bench.row_seconds(run)
        pilot = clock.elapsed() - start
        self._loaded.add(type(candidate.stage))
        fold = min(pilot, max(pilot - setup, expected))
        self._need(fold * (others + self._growth) + self._blending)
        start = clock.elapsed()
        output = bench.held_out(run, lambda: self._need_now(fold * self._growth))
        if others:
            # A shortcut or a warm cache makes the other splits quicker than a real fit.
            fold = min(pilot, max((clock.elapsed() - start) / others, expected / 2))
        proposal.seconds = fold
        if candidate.seconds and proposal.parent is None:
            clock.learn(candidate.seconds * self._pilot_share(), fold)
        score = bench.score(output)
        if not math.isfinite(score):
            raise StageError("The metric is undefined on its held-out predictions.")
        trial.status, trial.selection_score, trial.row_seconds = "scored", score, row_seconds
        proposal.loss, self._output = bench.metric.loss(score), output

    def _need_now(self, seconds: float) -> None:
        if self.best is not None:
            self.clock.need(seconds)

    def _pilot_share(self) -> float:
        return len(self.bench.pilot[0]) / len(self.bench.rows)

    def _expected_seconds(self, proposal: Proposal, run: Run) -> float:
        """Estimate one split from the candidate's word, its relatives' times, or samples."""
        candidate, clock = proposal.candidate, self.clock
        nested = 0.0 if proposal.parent is None else 2.5 * proposal.parent.seconds
        for other in self.admitted:
            if other.family is proposal.family and other.parent is None:
                return nested + other.seconds * (1.5 if proposal.origin == "tuned" else 1.0)
        if candidate.seconds is not None:
            return nested + clock.here(candidate.seconds * self._pilot_share())
        rows, size, last = len(self.bench.pilot[0]), _SAMPLE_ROWS, math.inf
        estimate = 0.0
        while 4 * size <= rows and clock.budget < math.inf and proposal.parent is None:
            self._need(0)
            seconds = self.bench.sample_seconds(run, size)
            power = np.clip(math.log(max(seconds / last, 1), 4), 1, 3)
            estimate = seconds * (rows / size) ** power
            if last < math.inf and seconds * 4**power > 0.05 * clock.spare():
                break
            size, last = 4 * size, seconds
        return nested + estimate

    def _admit(self, proposal: Proposal) -> None:
        """Blend a scored proposal with those admitted, and keep the result if it is better."""
        bench, start = self.bench, self.clock.elapsed()
        assert proposal.trial is not None
        kept, trial, output = [proposal], proposal.trial, self._output
        if self.admitted and self.selector is not None:
            pool = {p.trial.name: p for p in [*self.admitted, proposal] if p.trial}
            names, blended = bench.blend(bench.bind(self._blend_nodes(list(pool.values()))))
            self._blending = self.clock.elapsed() - start
            if len(names) > 1 and bench.metric.loss(bench.score(blended)) < proposal.loss:
                kept, output = [pool[name] for name in names], blended
                name = self._new_name(self.selector.name)
                trial = Trial(name, self._blend_nodes(kept), "blend", "scored", bench.score(output))
        if proposal.origin not in HURDLES:
            self.admitted.append(proposal)
        losses = bench.fold_losses(output)
        if proposal not in kept or not self._clears(proposal.origin, trial, losses):
            return
        if proposal.origin in HURDLES:
            self.admitted.append(proposal)
        members = list(dict.fromkeys(step for one in kept for step in one.lineage()))
        self._need_now(self._final_seconds(members) - self.clock.reserved)
        if trial is not proposal.trial:
            trial.row_seconds = sum(one.trial.row_seconds for one in kept if one.trial)
            trial.seconds = self._blending
            self.trials.append(trial)
        self.best, self.members, self._best_losses = trial, members, losses
        self.clock.reserved = self._final_seconds(members)

    def _clears(self, origin: str, trial: Trial, losses: np.ndarray) -> bool:
        if self.best is None:
            return True
        loss = self.bench.metric.loss
        share, errors = HURDLES.get(origin, (0.0, 0.0))
        before = loss(self.best.selection_score)
        if before - loss(trial.selection_score) <= share * abs(before):
            return False
        usable = np.isfinite(losses) & np.isfinite(self._best_losses)
        gains = self._best_losses[usable] - losses[usable]
        if not errors or len(gains) < 3:
            return True
        return bool(gains.mean() > errors * gains.std(ddof=1) / math.sqrt(len(gains)))

    def _blend_nodes(self, parents: Sequence[Proposal]) -> tuple[Node, ...]:
        assert self.selector is not None
        trials = [parent.trial for parent in parents if parent.trial]
        nodes = {node.name: node for trial in trials for node in trial.nodes}
        blend = Node.of(self.selector.name, self.selector.stage, [trial.name for trial in trials])
        return (*nodes.values(), blend)
