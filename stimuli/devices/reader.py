"""Reads a device in a thread, so that the frame loop never waits for it."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Reader(Generic[Value]):
    """Reads values in a thread, which starts at once, and stamps each with its time.

    Args:
        read: Returns any new values, and is called over and over. It should wait for a value, but
            for no longer than a tenth of a second or so.
        now: Reads the clock, in s; pass `bench.now`.
    """

    def __init__(self, read: Callable[[], Iterable[Value]], now: Callable[[], float]) -> None:
        self._values: deque[tuple[float, Value]] = deque()
        self._error: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(read, now), daemon=True)
        self._thread.start()

    def heard(self) -> Iterator[tuple[float, Value]]:
        """Take the values that have come since the last call, without waiting.

        Yields:
            Each value's time in s, and the value.

        Raises:
            Exception: Whatever `read` raised, once the values before that have been taken.
        """
        while self._values:
            yield self._values.popleft()
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop reading, and wait for the thread to end."""
        self._closing.set()
        self._thread.join()

    def _run(self, read: Callable[[], Iterable[Value]], now: Callable[[], float]) -> None:
        try:
            while not self._closing.is_set():
                self._values.extend((now(), value) for value in read())
        except Exception as error:
            self._error = error
