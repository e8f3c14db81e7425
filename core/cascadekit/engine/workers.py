"""Hands costly calls to joblib's workers: threads, processes or a Dask cluster."""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from joblib import Parallel, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from cascadekit.table.dataset import Dataset
from cascadekit.threads import one_blas_thread, one_openmp_thread


class Work(NamedTuple):
    """A costly call that any worker can make: `function(shares_cores, *args)`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]


class Failure(NamedTuple):
    """The result of a call that raised, or of a job that needed one."""

    error: Exception


class Bulk:
    """Wraps a large argument that many calls share, so that it is sent to a cluster only once."""

    def __init__(self, value: Any) -> None:
        self.value = value


Timed = tuple[Any, float]


class Workers:
    """Makes calls side by side, and gives each one's result and seconds as soon as it ends.

    `joblib.Parallel` takes its calls in batches, in which one long fit would keep the other workers
    waiting. So the calls go to its backend one by one.

    Attributes:
        count: How many calls may run at a time.
        running: How many calls have been started and not yet collected.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.count = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self.running = 0
        if self.count > 1:
            backend, _ = get_active_backend(prefer="threads")
            on_dask = hasattr(backend, "client")
            self._pool = _Cluster(backend) if on_dask else _Pool(backend, self.count)

    @contextmanager
    def started(self) -> Iterator[None]:
        """Keep the workers, and the limit on threads, for the length of a block."""
        with one_blas_thread():
            if self.count == 1:
                yield
                return
            self.running = 0
            self._ended: SimpleQueue[tuple[Any, Any]] = SimpleQueue()
            with self._pool.opened():
                try:
                    yield
                except Exception:
                    # Calls that were left running would take the cores from what comes next.
                    for _ in range(self.running):
                        self._ended.get()
                    raise

    def call_alone(self, work: Work) -> Timed:
        """Make a call while no other is running or due, so that it may use every core."""
        if self.count > 1:
            if isinstance(self._pool, _Cluster):
                self.start(work, None)  # The caller's own machine may be too small for it.
                _, timed = self.collect()
                return timed
            self._pool.release()
        return _attempt(work, shares_cores=False)

    def start(self, work: Work, owner: Any) -> None:
        """Hand a call to a worker. `collect` gives `owner` back with its result."""
        ended = self._ended
        self._pool.submit(work, lambda future: ended.put((owner, future)))
        self.running += 1

    def collect(self) -> tuple[Any, Timed]:
        """Wait for the next call to end, and return its owner and its result."""
        with self._pool.backend.retrieval_context():
            owner, future = self._ended.get()
            self.running -= 1
            return owner, self._pool.result(future)


class _Pool:
    """Runs calls on the threads or processes of a joblib backend."""

    def __init__(self, backend: Any, count: int) -> None:
        self.backend = backend
        self._count = count
        self._held: ExitStack | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self._held is not None:
                self.backend.abort_everything(ensure_ready=False)
            raise
        finally:
            self.release()

    def release(self) -> None:
        """Let go of the backend until the next call: a stage that uses joblib shuts it down."""
        if self._held is not None:
            self._held.close()
            self._held = None

    def submit(self, work: Work, when_done: Callable[[Any], None]) -> None:
        if self._held is None:
            self._held = ExitStack()
            self._held.enter_context(Parallel(self._count, backend=self.backend))
        call = partial(_unpack, _Parcel(work.function, list(work.args)))
        if not getattr(self.backend, "uses_threads", False):
            call = partial(_filtered, list(warnings.filters), call)
        self.backend.submit(call, when_done)

    def result(self, future: Any) -> Timed:
        return self.backend.retrieve_result_callback(future)


class _Cluster:
    """Runs calls on the Dask client of a joblib backend, sending each large argument only once.

    Everything goes as a task, which Dask repeats if its worker is lost. joblib itself would
    scatter the arguments, and scattered data is lost with the worker that holds it.
    """

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self._sent: dict[int, tuple[Any, Any]] = {}
        self._free_threads: Counter[str] = Counter()
        # The worker of each call that is running. Dask cancels a task once its future is dropped.
        self._worker_of: dict[Any, str] = {}

    @contextmanager
    def opened(self) -> Iterator[None]:
        self.backend.client.wait_for_workers(1)
        self._free_threads = Counter(self.backend.client.nthreads())
        try:
            yield
        finally:
            self._worker_of.clear()

    def submit(self, work: Work, when_done: Callable[[Any], None]) -> None:
        # Left to itself, Dask queues the calls on the one worker that already holds the table.
        [(worker, _)] = self._free_threads.most_common(1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._submit(work, worker)
        self._free_threads[worker] -= 1
        self._worker_of[future] = worker
        future.add_done_callback(when_done)

    def result(self, future: Any) -> Timed:
        self._free_threads[self._worker_of.pop(future)] += 1
        return future.result()

    def _submit(self, work: Work, worker: str) -> Any:
        parcel = _Parcel(work.function, list(work.args))
        bulk = []
        whole: Any
        for place, argument in enumerate(work.args):
            if isinstance(argument, Dataset) and argument.made_from is not None:
                whole, make = argument.made_from
            elif isinstance(argument, Dataset | Bulk):
                whole = argument
                make = _itself
            else:
                continue
            parcel.args[place] = make
            parcel.bulk_places.append(place)
            bulk.append(self._send(whole))
        return self.backend.client.submit(
            _unpack, parcel, *bulk, pure=False, workers=[worker], allow_other_workers=True
        )

    def _send(self, bulk: Any) -> Any:
        if id(bulk) not in self._sent:
            future = self.backend.client.submit(_itself, bulk, pure=False)
            self._sent[id(bulk)] = bulk, future  # Kept, so that its id is not used again.
        _, future = self._sent[id(bulk)]
        return future


class _Parcel:
    """A call with the caller's settings of scikit-learn. Its large arguments may travel separately.

    At each of `bulk_places`, `args` holds a function that rebuilds the argument from what was sent.
    """

    def __init__(self, function: Callable[..., Any], args: list[Any]) -> None:
        self.function = function
        self.args = args
        self.bulk_places: list[int] = []
        self.sklearn_config = get_config()


def _itself(value: Any) -> Any:
    return value


def _unpack(parcel: _Parcel, *bulk: Any) -> Timed:
    args = list(parcel.args)
    for place, whole in zip(parcel.bulk_places, bulk, strict=True):
        args[place] = args[place](whole)
    with config_context(**parcel.sklearn_config):
        return _shared(Work(parcel.function, tuple(args)))


def _filtered(filters: list[Any], call: Callable[[], Timed]) -> Timed:
    """Make a call in another process, under the caller's warning filters."""
    with warnings.catch_warnings():
        warnings.resetwarnings()
        warnings.filters.extend(filters)  # type: ignore[attr-defined]
        return call()


def _shared(work: Work) -> Timed:
    """Make a call that shares the machine with others, and so must keep to one thread."""
    with one_blas_thread(), one_openmp_thread(), parallel_config("sequential"):
        return _attempt(work, shares_cores=True)


def _attempt(work: Work, shares_cores: bool) -> Timed:
    start = time.perf_counter()
    try:
        result = work.function(shares_cores, *work.args)
    except Exception as error:
        result = Failure(error)
    return result, time.perf_counter() - start
