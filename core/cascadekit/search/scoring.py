"""Scores proposals on held-out rows, starting nothing that the budget cannot see through."""

import math
from collections.abc import Callable, Sequence

from attrs import define

from cascadekit.engine.engine import Output
from cascadekit.engine.run import Run
from cascadekit.engine.scheduler import Job
from cascadekit.errors import StageError
from cascadekit.search.candidate import Candidate
from cascadekit.search.clock import Clock, OutOfTime
from cascadekit.search.costs import Costs
from cascadekit.search.graphs import Graphs
from cascadekit.search.proposals import Proposal
from cascadekit.search.runner import Runner

_SAMPLE_ROWS = 250
# Compiling scores nothing, so it may not take most of a short search.
_SETUP_SHARE = 0.6
# The most of the remaining time that a candidate may take if it has a cheaper version.
_FAIR_SHARE, _LAST_SHARE = 0.5, 0.95

Errors = dict[Proposal, Exception]


@define(eq=False)
class _Attempt:
    """A proposal that has been started. `split` is the estimated cost of one of its splits."""

    proposal: Proposal
    run: Run
    split: float
    setup: float
    pilot_seconds: float = 0.0


class ProposalScorer:
    """A fit cannot be stopped, so one split is fitted first and its time decides on the others.

    Args:
        runner: The table and its folds.
        clock: The budget.
        graphs: The names and nodes of the search.
        costs: The estimates of time, which the scorer keeps up to date.
        need: Raises `OutOfTime` unless that many seconds can be had. Not called during a job.
    """

    def __init__(
        self,
        runner: Runner,
        clock: Clock,
        graphs: Graphs,
        costs: Costs,
        need: Callable[[float], None],
    ) -> None:
        self.runner = runner
        self.clock = clock
        self.graphs = graphs
        self.costs = costs
        self.need = need

    def score(self, proposals: Sequence[Proposal]) -> Errors:
        """Score proposals side by side, filling in their outputs and trials.

        Returns:
            The error of each that has no score: `OutOfTime` if it was not affordable.
        """
        errors: Errors = {}
        started: list[_Attempt] = []
        for proposal in proposals:
            try:
                started.append(self._start(proposal, started))
            except Exception as error:
                errors[proposal] = error
        try:
            self._complete(self._pilot(started, errors), errors)
        except OutOfTime as reason:
            for attempt in started:
                errors.setdefault(attempt.proposal, reason)
        return errors

    def _start(self, proposal: Proposal, others: list[_Attempt]) -> _Attempt:
        """Choose the version of a proposal that the budget allows, and bind its graph."""
        splits = [other.split for other in others]
        candidate = self._version(proposal.candidate, splits)
        self.clock.interfered |= candidate is not proposal.candidate
        setup, split = self.costs.setup(candidate), self.costs.split(candidate)
        self.need(max(setup / _SETUP_SHARE, setup + self._seconds([*splits, split])))

        proposal.candidate = candidate
        name = candidate.name
        if proposal.origin == "grown":
            name += f"_after_{self.graphs.name(candidate.after[0])}"
        proposal.trial.name = self.graphs.name(candidate, name)
        proposal.trial.nodes = self.graphs.nodes(candidate)
        run = self.runner.bind(proposal.trial.nodes)
        if not self.costs.is_known(candidate):
            split = max(split, self._time_on_samples(run))
            self.need(self._seconds([*splits, split]))
        return _Attempt(proposal, run, split, setup)

    def _version(self, candidate: Candidate, other_splits: list[float]) -> Candidate:
        """Return the best version that takes no more than its share, or else the cheapest."""
        if candidate.cheaper is None:
            return candidate
        versions = [candidate]
        while versions[-1].cheaper is not None:
            versions.append(versions[-1].cheaper)
        spare = self.clock.spare() - self._seconds(other_splits)
        seconds = [self._seconds([self.costs.split(version)]) for version in versions]
        # Where the other half would pay for no useful candidate, this one may have it too.
        share = _LAST_SHARE if 3 * seconds[-1] > spare else _FAIR_SHARE
        for version, needed in zip(versions, seconds, strict=True):
            setup = self.costs.setup(version)
            if setup <= _SETUP_SHARE * spare and needed <= share * (spare - setup):
                return version
        return versions[-1]

    def _seconds(self, splits: Sequence[float], done: int = 0) -> float:
        """Estimate the time for the splits of some graphs after `done`, and their final fits."""
        if not splits:
            return 0.0
        runner = self.runner
        longest, shared = max(splits), sum(splits) / runner.workers
        pilots = max(longest, shared) if not done else 0.0
        others = max(longest, shared * (runner.fold_share - 1)) if len(runner.folds) > 1 else 0
        return pilots + others + self.costs.growth * max(longest, shared)

    def _pilot(self, attempts: list[_Attempt], errors: Errors) -> list[_Attempt]:
        """Fit one split of each, and return those that work and leave time for their others."""
        jobs = _jobs(attempts, lambda run: run.output(*self.runner.pilot), errors)
        results = self.runner.do_all(list(jobs.values()), lambda: self.clock.need(0))
        kept: list[_Attempt] = []
        for attempt, (result, seconds) in zip(jobs, results, strict=True):
            candidate = attempt.proposal.candidate
            attempt.proposal.trial.seconds = attempt.pilot_seconds = seconds
            if isinstance(result, Exception):
                errors[attempt.proposal] = result
                continue
            self.costs.note_loaded(candidate)
            if not candidate.after:  # Otherwise the time includes fits that are done for good.
                attempt.split = min(seconds, max(seconds - attempt.setup, attempt.split))
            try:
                self.need(self._seconds([one.split for one in [*kept, attempt]], done=1))
                kept.append(attempt)
            except OutOfTime as reason:
                errors[attempt.proposal] = reason
        return kept

    def _complete(self, attempts: list[_Attempt], errors: Errors) -> None:
        """Fit the other splits, and score."""
        jobs = _jobs(attempts, self.runner.held_out, errors)
        longest = max((attempt.split for attempt in attempts), default=0.0)
        results = self.runner.do_all(list(jobs.values()), self._guard(longest))
        for attempt, (result, seconds) in zip(jobs, results, strict=True):
            try:
                if isinstance(result, Exception):
                    raise result
                self._record(attempt, result, seconds)
            except Exception as error:
                errors[attempt.proposal] = error

    def _record(self, attempt: _Attempt, by_fold: Sequence[Output], seconds: float) -> None:
        runner, proposal, trial = self.runner, attempt.proposal, attempt.proposal.trial
        trial.seconds = max(seconds, attempt.pilot_seconds)
        split = attempt.split
        if proposal.candidate.after:
            split = seconds / runner.fold_share
        elif len(runner.folds) > 1:
            # A shortcut or a warm cache makes the other splits quicker than a real fit.
            split = max((seconds - attempt.pilot_seconds) / (runner.fold_share - 1), split / 2)
        self.costs.note_time(proposal.candidate, split)

        output = runner.merged(by_fold)
        score = runner.score(output)
        if not math.isfinite(score):
            raise StageError("The metric is undefined on its held-out predictions.")
        trial.row_seconds = runner.row_seconds(attempt.run)
        trial.status, trial.selection_score = "scored", score
        proposal.loss, proposal.output = runner.metric.loss(score), output

    def _guard(self, split: float) -> Callable[[], None]:
        """Return a check, before each fit, that one as slow as the slowest so far has time."""
        last, longest = self.clock.elapsed(), split

        def check() -> None:
            nonlocal last, longest
            now = self.clock.elapsed()
            last, longest = now, max(longest, now - last)
            self.clock.need(longest * self.costs.growth)

        return check

    def _time_on_samples(self, run: Run) -> float:
        """Extrapolate the time of one split from ever larger samples, while they are cheap."""
        rows, size = len(self.runner.pilot[0]), _SAMPLE_ROWS
        estimate, last = 0.0, math.inf
        while 4 * size <= rows and self.clock.budget < math.inf:
            self.need(0)
            start = self.clock.elapsed()
            try:
                self.runner.do(run.output(*self.runner.sample(size)))
            except StageError:
                break  # It may only need more rows. If not, the real fit will say so.
            seconds = max(self.clock.elapsed() - start, 1e-6)
            # Time is taken to grow with a power of the rows, from linear to cubic.
            power = min(math.log(max(seconds / last, 4), 4), 3)
            estimate = seconds * (rows / size) ** power
            next_sample = seconds * 4**power
            if last < math.inf and next_sample > 0.1 * self.clock.spare():
                break
            size, last = 4 * size, seconds
        return estimate


def _jobs(
    attempts: list[_Attempt], make: Callable[[Run], Job], errors: Errors
) -> dict[_Attempt, Job]:
    """Make a job for each attempt, the longest first. A plan that is refused is an error."""
    jobs = {}
    for attempt in sorted(attempts, key=lambda attempt: -attempt.split):
        try:
            jobs[attempt] = make(attempt.run)
        except Exception as error:
            errors[attempt.proposal] = error
    return jobs
