"""One background thread that serves several cameras in turn, and never builds a backlog."""

import os
import threading
import time
from collections.abc import Callable, Hashable

_NICENESS = 10  # frames must not wait for the model


class Worker:
    """Keeps only the newest job of each owner. Jobs handle their own errors."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, tuple[float, Callable[[], None]]] = {}
        self._wake = threading.Condition()
        threading.Thread(target=self._serve, name="focal-worker", daemon=True).start()

    def offer(self, owner: Hashable, job: Callable[[], None], not_before: float = 0.0) -> None:
        """Replaces the owner's waiting job, in the same place. Times are `time.monotonic()`."""
        with self._wake:
            self._jobs[owner] = (not_before, job)
            self._wake.notify()

    def withdraw(self, owner: Hashable) -> None:
        with self._wake:
            self._jobs.pop(owner, None)

    def _serve(self) -> None:
        # On Linux this is per thread, and torch's own threads inherit it.
        os.nice(_NICENESS)
        while True:
            self._next()()

    def _next(self) -> Callable[[], None]:
        with self._wake:
            while True:
                now = time.monotonic()
                for owner, (due, job) in self._jobs.items():
                    if due <= now:
                        del self._jobs[owner]
                        return job
                self._wake.wait(min((due - now for due, _ in self._jobs.values()), default=None))
