"""Hands costly calls to joblib's workers: threads, processes or a Dask cluster."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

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
    """Makes batches of calls, and returns each one's result with the seconds that it took."""

    def __init__(self, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        self.count = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._parallel: Any = None
        self._cluster: _Cluster | None = None
        if self.count > 1:
            backend = get_active_backend()[0]
            if hasattr(backend, "client"):
                self._cluster = _Cluster(backend)

    @contextmanager
    def started(self) -> Iterator[None]:
        """Keep the workers, and the limit on threads, for the length of a block."""
        with one_blas_thread():
            if self.count == 1 or self._cluster is not None:
                yield
                return
            pool = Parallel(self.n_jobs, prefer="threads", batch_size=1, pre_dispatch="all")
            try:
                with pool as self._parallel:
                    yield
            finally:
                self._parallel = None

    def __call__(self, batch: Sequence[Work]) -> list[Timed]:
        if self._cluster is not None:
            return self._cluster(batch)
        if len(batch) == 1:
            return [_attempt(batch[0], shares_cores=False)]
        return self._parallel(delayed(_shared)(work) for work in batch)


class _Cluster:
    """Runs calls on the Dask client of a joblib backend, sending each large argument only once.

    Everything goes as a task, which Dask repeats if its worker is lost. joblib itself would
    scatter the arguments, and scattered data is lost with the worker that holds it.
    """

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._sent: dict[int, tuple[Any, Any]] = {}

    def __call__(self, batch: Sequence[Work]) -> list[Timed]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = [self._submit(work) for work in batch]
        with self._backend.retrieval_context():
            return self._backend.client.gather(futures)

    def _submit(self, work: Work) -> Any:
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
        return self._backend.client.submit(_unpack, parcel, *bulk, pure=False)

    def _send(self, bulk: Any) -> Any:
        if id(bulk) not in self._sent:
            future = self._backend.client.submit(_itself, bulk, pure=False)
            self._sent[id(bulk)] = bulk, future  # Kept, so that its id is not used again.
        _, future = self._sent[id(bulk)]
        return future


class _Parcel:
    """A call whose large arguments travel separately.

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
