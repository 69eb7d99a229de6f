"""Running chunks of work on threads, processes or a Dask cluster."""

import contextlib
import functools
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeAlias, TypeVar

from .errors import MorphnetError, OptionError

SCHEDULERS = ("auto", "synchronous", "threads", "processes")
#: Starting processes takes about a second, so "auto" first works alone for this long.
PATIENCE_SECONDS = 2.0
#: More would only wait for the interpreter, each holding a chunk in memory.
_MOST_THREADS = 16

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Client(Protocol):
    def get_executor(self, **options: Any) -> Any: ...


#: What a verb's ``scheduler`` argument takes.
Scheduler: TypeAlias = "str | _Client | Workers | None"


class Workers(contextlib.ExitStack):
    """Maps functions over items in order. Pools start on first use, and stop on exit.

    ``scheduler`` is as for `classify`.
    """

    def __init__(self, scheduler: Any = None) -> None:
        super().__init__()
        named = isinstance(scheduler, str) and (scheduler in SCHEDULERS or ":" in scheduler)
        if not (scheduler is None or named or hasattr(scheduler, "get_executor")):
            raise OptionError(
                f"scheduler must be one of {', '.join(SCHEDULERS)}, or a Dask scheduler's address "
                f"such as tcp://127.0.0.1:8786, not {scheduler!r}."
            )
        self.scheduler = scheduler
        self._pools: dict[str, tuple[Any, int]] = {}
        self._cores, self._seconds_alone = 0, 0.0

    @classmethod
    def of(cls, scheduler: Scheduler) -> "contextlib.AbstractContextManager[Workers]":
        """Start workers, or go on with a caller's, which then outlive the block."""
        return contextlib.nullcontext(scheduler) if isinstance(scheduler, cls) else cls(scheduler)

    @property
    def is_local(self) -> bool:
        """Whether a single chunk should stay in this process."""
        return self.scheduler in (None, *SCHEDULERS)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], thread_safe: bool
    ) -> Iterator[Result]:
        """Do the main work, where the scheduler says."""
        if not self.is_local:
            return self._on_cluster(function, items)
        if self.scheduler == "processes" and _may_start_processes():
            return self._on(self._processes, function, items)
        if thread_safe or self.scheduler == "threads":
            return self.in_threads(function, items)
        if self.scheduler == "auto" and _may_start_processes():
            return self._serial_then_processes(function, items)
        return map(function, items)

    def in_threads(
        self, function: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
    ) -> Iterator[Result]:
        """Do work in this process, on at most ``most`` items at once."""
        if self.scheduler == "synchronous" or self.cores() == 1:
            return map(function, items)
        return self._on(self._threads, function, items, most)

    def in_background(self, function: Callable[[Item], Result], item: Item) -> Callable[[], Result]:
        """Start some work beside the main work, and give a function that waits for its result."""
        from concurrent.futures import ThreadPoolExecutor

        if self.scheduler == "synchronous":
            return functools.partial(function, item)
        return self.enter_context(ThreadPoolExecutor(1)).submit(function, item).result

    def cores(self) -> int:
        """As many as BLAS may use, which heeds OMP_NUM_THREADS and the process's affinity."""
        if not self._cores:
            counts = [library["num_threads"] for library in self._blas.info()]
            self._cores = min(counts, default=os.cpu_count() or 1)
        return self._cores

    @functools.cached_property
    def _blas(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def _serial_then_processes(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        rest = iter(items)
        while self._seconds_alone < PATIENCE_SECONDS or self.cores() == 1:
            if (item := next(rest, None)) is None:
                return
            start = time.monotonic()
            result = function(item)
            self._seconds_alone += time.monotonic() - start
            yield result
        yield from self._on(self._processes, function, rest)

    def _on_cluster(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        try:
            from distributed import CancelledError, KilledWorker
            from distributed.comm import CommClosedError
        except ImportError:
            raise OptionError("A cluster needs Dask: pip install 'astro-morphnet[dask]'.") from None
        try:
            yield from self._on(self._cluster, function, items)
        except (CancelledError, CommClosedError, KilledWorker) as error:
            raise MorphnetError(f"The cluster lost the work ({error!r}). See its logs.") from error

    def _on(
        self,
        start: Callable[[], tuple[Any, int]],
        function: Callable[[Item], Result],
        items: Iterable[Item],
        most: int | None = None,
    ) -> Iterator[Result]:
        """Unlike ``Executor.map``, take only a few items ahead, so that memory stays flat."""
        from concurrent.futures import BrokenExecutor

        if start.__name__ not in self._pools:
            self._pools[start.__name__] = start()
        (executor, count), waiting = self._pools[start.__name__], deque[Any]()
        try:
            for item in items:
                waiting.append(executor.submit(function, item))
                if len(waiting) > min(count, most or count):
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BrokenExecutor as error:
            del self._pools[start.__name__]  # the next file gets new ones
            raise MorphnetError(
                "A worker process died, perhaps for lack of memory. Try scheduler='synchronous'. "
                "In a script, call from under `if __name__ == '__main__':`."
            ) from error

    def _threads(self) -> tuple[Any, int]:
        from concurrent.futures import ThreadPoolExecutor

        count = min(self.cores(), _MOST_THREADS)
        executor = ThreadPoolExecutor(count)
        self.enter_context(self._blas.limit(limits=1))
        self.callback(executor.shutdown, cancel_futures=True)
        return executor, count + 1

    def _processes(self) -> tuple[Any, int]:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        # A fork would copy locks that this process's threads hold.
        context = multiprocessing.get_context("spawn")
        executor = ProcessPoolExecutor(self.cores(), context, _become_worker)
        self.callback(executor.shutdown, cancel_futures=True)
        return executor, 2 * self.cores()

    def _cluster(self) -> tuple[Any, int]:
        client = self.scheduler
        if isinstance(client, str):
            client = self.enter_context(_connect(client))
        executor = client.get_executor(pure=False)
        self.callback(executor.shutdown, wait=False)
        return executor, 2 * max(sum(client.nthreads().values()), 2)


def _may_start_processes() -> bool:
    """A worker of a multiprocessing Pool may not, and its siblings use the other cores anyway."""
    import multiprocessing

    return not multiprocessing.current_process().daemon


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {address} ({error}). Check the address."
        ) from error


def _become_worker() -> None:
    """Use one core, leave Ctrl-C to the parent, and end if the parent is killed."""
    import multiprocessing

    from threadpoolctl import threadpool_limits

    def follow(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threadpool_limits(1)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for SciPy's own copy, which is loaded later
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, args=[multiprocessing.parent_process()], daemon=True).start()
