"""Runs the engine's recursion: each job once, without a call stack, and in parallel.

A job is a generator. It yields the jobs that it needs and is sent their results. It returns its
own result, or the `Work` that will produce it.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple

from cascadekit.engine.cache import MISSING, Cache
from cascadekit.engine.workers import Failure, Timed, Work, Workers

Steps = Generator[Sequence["Job"], list[Any], Any]


class Job(NamedTuple):
    """A computation for the scheduler to run.

    Attributes:
        key: The result's key in the cache, or None if it is not to be cached.
        steps: The generator function that computes the result.
        args: The arguments of `steps`.
        durable: Whether the result may also be cached on disk.
    """

    key: str | None
    steps: Callable[..., Steps]
    args: tuple[Any, ...]
    durable: bool = False


class _Cost:
    """The seconds of a job's own work, and the costs of the jobs that it needed."""

    __slots__ = ("key", "needs", "seconds")

    def __init__(self, key: str | None = None, seconds: float = 0.0) -> None:
        self.key = key
        self.seconds = seconds
        self.needs: list[_Cost] = []


def _all_behind(costs: Iterable[_Cost]) -> set[_Cost]:
    """Return these costs and all that they needed, each once."""
    seen = set(costs)
    waiting = list(seen)
    while waiting:
        found = set(waiting.pop().needs) - seen
        seen |= found
        waiting += found
    return seen


class _Frame:
    """A job that has been started.

    Attributes:
        results: The results of the jobs that it last yielded, filled in as they finish.
        missing: How many of those have not finished.
        waiters: Each frame that needs this job's result, with the position in its `results`.
    """

    __slots__ = ("cost", "job", "missing", "results", "steps", "waiters")

    def __init__(self, job: Job) -> None:
        self.job = job
        self.steps = job.steps(*job.args)
        self.results: Any = None
        self.missing = 0
        self.cost = _Cost(job.key)
        self.waiters: list[tuple[_Frame, int]] = []


class Scheduler:
    """Runs jobs depth first, so that a fit is used while it is still in the cache.

    Args:
        cache: Where results are remembered.
        n_jobs: joblib's number of workers. They are threads unless joblib is configured otherwise.
        tolerant: Whether a job that raises gives a `Failure` instead of ending the run.
        before_work: Called before each costly call. It may raise to stop the run.
        keeps_times: Whether the cache keeps, beside each result, the seconds of the work behind it.
    """

    def __init__(
        self,
        cache: Cache,
        n_jobs: int | None = None,
        *,
        tolerant: bool = False,
        before_work: Callable[[], None] | None = None,
        keeps_times: bool = False,
    ) -> None:
        self.cache = cache
        self.tolerant = tolerant
        self._workers = Workers(n_jobs)
        self.before_work = before_work
        self.keeps_times = keeps_times
        self._costs: dict[str, _Cost] = {}
        self._paid_earlier: dict[str, _Cost] = {}

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        """Return the result of each job."""
        self._ready: list[_Frame] = []
        self._active: dict[str, _Frame] = {}
        self._failed: dict[str, Failure] = {}
        self._work: list[tuple[_Frame, Work]] = []
        results: list[Any] = []

        def collect() -> Steps:
            results.extend((yield jobs))

        self._root = _Frame(Job(None, collect, ()))
        self._ready.append(self._root)
        workers = self._workers
        with workers.started():
            while self._ready or self._work or workers.running:
                if self._ready and len(self._work) < workers.count:
                    self._advance(self._ready.pop())
                elif self._work and workers.running < workers.count:
                    self._start_work()
                else:
                    self._end_work(*workers.collect())
        return results

    def seconds(self, places: Iterable[int]) -> float:
        """Return the time that these jobs of the last run would take if they ran on their own.

        Work that this scheduler did for other jobs counts. Work found in the cache does only with
        `keeps_times`.
        """
        asked = self._root.cost.needs[::-1]
        return sum(cost.seconds for cost in _all_behind(asked[place] for place in places))

    def _advance(self, frame: _Frame) -> None:
        """Resume a job until it yields more jobs or ends. A job fails if one that it needs did."""
        if self._failed and frame is not self._root:
            for result in frame.results or ():
                if isinstance(result, Failure):
                    return self._finish(frame, result)
        try:
            needs = frame.steps.send(frame.results)
        except StopIteration as stop:
            if isinstance(stop.value, Work):
                return self._work.append((frame, stop.value))
            return self._finish(frame, stop.value)
        except Exception as error:
            return self._finish(frame, Failure(error))
        frame.results = [None] * len(needs)
        # `_ready` is a stack, so the job that is requested last runs first.
        for place in reversed(range(len(needs))):
            self._request(needs[place], frame, place)
        if not frame.missing:
            self._ready.append(frame)

    def _request(self, job: Job, waiter: _Frame, place: int) -> None:
        """Give `waiter` a job's cached result, or make it wait for the job, started only once."""
        key = job.key
        frame = None if key is None else self._active.get(key)
        if frame is None:
            if key is not None:
                known = self._failed.get(key) or self.cache.get(key, job.durable)
                if known is not MISSING:
                    waiter.results[place] = known
                    waiter.cost.needs.append(self._costs.get(key) or self._earlier_cost(job))
                    return
            frame = _Frame(job)
            self._ready.append(frame)
            if key is not None:
                self._active[key], self._costs[key] = frame, frame.cost
        waiter.cost.needs.append(frame.cost)
        frame.waiters.append((waiter, place))
        waiter.missing += 1

    def _earlier_cost(self, job: Job) -> _Cost:
        """Return what a result from the cache cost the call that made it."""
        cost = _Cost()
        times = self.cache.get(f"seconds{job.key}") if self.keeps_times else MISSING
        for key, seconds in () if times is MISSING else times.items():
            cost.needs.append(self._paid_earlier.setdefault(key, _Cost(key, seconds)))
        return cost

    def _finish(self, frame: _Frame, result: Any) -> None:
        """Record a job's result, and wake the jobs that waited only for it."""
        key = frame.job.key
        if isinstance(result, Failure):
            if not self.tolerant:
                raise result.error
            self._failed[key or ""] = result
        elif key is not None:
            if self.keeps_times and frame.job.durable:
                times = {one.key: one.seconds for one in _all_behind([frame.cost]) if one.seconds}
                self.cache.put(f"seconds{key}", times)
            self.cache.put(key, result, frame.job.durable)
        if key is not None:
            del self._active[key]
        for waiter, place in frame.waiters:
            waiter.results[place] = result
            waiter.missing -= 1
            if not waiter.missing:
                self._ready.append(waiter)

    def _start_work(self) -> None:
        if self.before_work is not None:
            self.before_work()
        frame, work = self._work.pop(0)
        if self._work or self._workers.running:
            self._workers.start(work, frame)
        else:
            self._end_work(frame, self._workers.call_alone(work))

    def _end_work(self, frame: _Frame, timed: Timed) -> None:
        result, frame.cost.seconds = timed
        self._finish(frame, result)
