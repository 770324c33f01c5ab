"""One background thread that serves several cameras in turn, and never builds a backlog."""

import os
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future


class Worker:
    """Keeps only the newest job of each owner. Offered jobs handle their own errors.

    Its priority is lower by `niceness`, and so is that of the threads that its jobs start.
    """

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._jobs: dict[Hashable, tuple[float, Callable[[], None]]] = {}
        self._wake = threading.Condition()
        threading.Thread(target=self._serve, name="focal-worker", daemon=True).start()

    def offer(self, owner: Hashable, job: Callable[[], None], not_before: float = 0.0) -> None:
        """Replaces the owner's waiting job, in the same place. Times are `time.monotonic()`."""
        with self._wake:
            self._jobs[owner] = (not_before, job)
            self._wake.notify()

    def submit[Value](self, job: Callable[[], Value]) -> Future[Value]:
        """Runs a job in its turn; nothing replaces it."""
        future: Future[Value] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

        self.offer(future, run)
        return future

    def withdraw(self, owner: Hashable) -> None:
        with self._wake:
            self._jobs.pop(owner, None)

    def _serve(self) -> None:
        os.nice(self._niceness)  # per thread, on Linux
        while True:
            self._next()()

    def _next(self) -> Callable[[], None]:
        with self._wake:
            while not (job := self._take_due()):
                due = min((due for due, _ in self._jobs.values()), default=None)
                self._wake.wait(None if due is None else due - time.monotonic())
            return job

    def _take_due(self) -> Callable[[], None] | None:
        """Apart from the wait, whose variables would keep a withdrawn job and its model alive."""
        now = time.monotonic()
        for owner, (due, job) in self._jobs.items():
            if due <= now:
                del self._jobs[owner]
                return job
        return None
