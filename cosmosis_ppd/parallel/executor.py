"""One interface for running tasks serially, in threads, in forked processes or on MPI ranks."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from itertools import chain
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from ..exceptions import EXIT_INTERRUPTED, PPDError, report_error
from ..runtime.exit_handling import DeliberateExit
from ..runtime.streams import get_stream
from .mpi import partition_tasks, share_node_cores
from .threads import get_allowed_cores, limit_threads, map_in_threads

type Tasks = Sequence[tuple[Any, ...]]
"""The positional arguments of each call of a function."""

_MAX_IMPLICIT_PROCESSES = 8
"""The most processes that are forked in a run with neither `--smp` nor `--mpi`."""


class Executor:
    """Runs tasks with the parallelism that the user chose on the command line.

    Parameters
    ----------
    pool
        The pool that CosmoSIS made for `--mpi` or `--smp`, or None in a serial run.

    Attributes
    ----------
    size
        The number of MPI ranks or processes, which is 1 in a serial run.
    """

    def __init__(self, pool: Any = None) -> None:
        self._pool = pool
        self.size: int = 1 if pool is None else pool.size
        self._is_mpi = hasattr(pool, "comm")

    def limit_native_threads(self) -> ExitStack:
        """Return a context manager that limits the threads of compiled libraries.

        BLAS gets one thread, so that results do not depend on the number of cores. In a parallel
        run, OpenMP gets this process's fraction of the cores, unless `OMP_NUM_THREADS` is set.
        """
        limits = ExitStack()
        limits.enter_context(threadpool_limits(1, "blas"))
        if self.size > 1 and "OMP_NUM_THREADS" not in os.environ:
            thread_count = 1 if self._is_mpi else max(len(get_allowed_cores()) // self.size, 1)
            limits.enter_context(threadpool_limits(thread_count, "openmp"))
        return limits

    def map_tasks[Result](
        self, function: Callable[..., Result], tasks: Tasks, *, threads: bool = False
    ) -> list[Result]:
        """Return `function(*task)` for each task, in order.

        Parameters
        ----------
        function, tasks
            In a parallel run, these and the results must be picklable.
        threads
            Whether `function` is thread-safe. If so, tasks may run in threads, and their calls of
            `map_in_threads` use the cores that are idle.
        """
        if self._is_mpi and threads:
            rank_indices = partition_tasks(len(tasks), self.size)
            rank_tasks = [(function, [tasks[i] for i in indices]) for indices in rank_indices]
            rank_results = self.map_tasks(_run_rank_tasks, rank_tasks)
            results = dict(zip(chain(*rank_indices), chain(*rank_results), strict=True))
            return [results[index] for index in range(len(tasks))]
        if self._is_mpi:
            return list(self._pool.map(_run_or_abort, [(function, task) for task in tasks]))
        if self.size > 1 and tasks and not (threads and len(tasks) < self.size):
            return _map_in_forks(function, tasks, self.size)
        if not threads:
            return [function(*task) for task in tasks]
        with limit_threads(len(get_allowed_cores()) if self.size == 1 else self.size):
            return map_in_threads(lambda task: function(*task), tasks)

    def map_in_processes[Result](
        self, function: Callable[..., Result], tasks: Tasks
    ) -> list[Result]:
        """Return the same as `map_tasks`, but fork even in a serial run.

        This is for work that threads can't speed up, such as drawing figures.
        """
        process_count = min(len(get_allowed_cores()), len(tasks), _MAX_IMPLICIT_PROCESSES)
        if self._is_mpi or self.size > 1 or process_count < 2:
            return self.map_tasks(function, tasks)
        return _map_in_forks(function, tasks, process_count)

    def exit_job(self, status: int) -> NoReturn:
        """Exit with `status` on every rank."""
        if self._is_mpi:
            self._pool.map(_raise_exit, [status] * self.size)
        _raise_exit(status)

    def get_launch_warning(self) -> str:
        """Return a warning if SLURM started several tasks that don't cooperate, and else ""."""
        task_count = os.environ.get("SLURM_STEP_NUM_TASKS", "")
        if self._is_mpi and not task_count:
            # A batch script's shell has only this variable. Without --mpi it is meant to be alone.
            task_count = os.environ.get("SLURM_NTASKS", "")
        if not task_count.isdigit() or int(task_count) < 2 or (self._is_mpi and self.size > 1):
            return ""
        remedy = "Use the launcher of mpi4py's own MPI, or srun --mpi=pmi2 or pmix"
        return (
            f"SLURM started {task_count} tasks, but this process is alone: MPI sees one. The "
            "others will only wait for it and repeat its work. "
            f"{remedy if self._is_mpi else 'Add --mpi'}."
        )


def abort_mpi(error: BaseException) -> NoReturn:
    """Report `error` and abort the MPI job, whose other ranks would otherwise wait for this one."""
    from mpi4py import MPI

    report_error(error)
    if not (is_interrupted := isinstance(error, KeyboardInterrupt)):
        message = f"cosmosis-ppd: rank {MPI.COMM_WORLD.rank} failed; ending the job"
        print(message, file=get_stream("stderr"), flush=True)
    # The launcher needs time to forward the message before it kills every rank.
    time.sleep(0.5)
    MPI.COMM_WORLD.Abort(EXIT_INTERRUPTED if is_interrupted else 1)


def _raise_exit(status: int) -> NoReturn:
    raise DeliberateExit(status)


def _run_or_abort[Result](call: tuple[Callable[..., Result], tuple[Any, ...]]) -> Result:
    """Run a (function, arguments) pair. An uncaught exception on one rank would hang the job."""
    function, arguments = call
    try:
        return function(*arguments)
    except BaseException as error:
        abort_mpi(error)


def _run_rank_tasks[Result](function: Callable[..., Result], tasks: Tasks) -> list[Result]:
    """Run one rank's tasks in threads, with the cores that its node's idle ranks lend it."""
    with share_node_cores(is_busy=bool(tasks)):
        return map_in_threads(lambda task: function(*task), tasks)


def _map_in_forks[Result](
    function: Callable[..., Result], tasks: Tasks, process_count: int
) -> list[Result]:
    """Run the tasks in forked processes, and kill all of those as soon as one task fails.

    The processes inherit the pipelines that are already set up. CosmoSIS's own `--smp` pool is not
    used, since it waits for ever for a worker that has died.
    """
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(process_count, len(tasks)), context, _init_worker) as executor:
        futures = [executor.submit(function, *task) for task in tasks]
        try:
            for future in as_completed(futures):
                future.result()
        except BaseException as error:
            executor.kill_workers()
            if not isinstance(error, BrokenProcessPool):
                raise
            raise PPDError(
                "A worker process died: a module crashed, or memory ran out. Run the same "
                "command again, or without --smp to see the cause."
            ) from None
        return [future.result() for future in futures]


def _init_worker() -> None:
    """Make a forked process exit with its parent, and leave Ctrl-C to the parent.

    The objects that it inherits are frozen, so that the garbage collector does not scan them.
    """
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
