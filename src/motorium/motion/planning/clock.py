"""A time limit that does not count compiling, which happens once and says nothing of the job."""

import time

from numba.core import event


class _Compiling(event.Listener):
    """Adds up the seconds for which kernels are being compiled or loaded."""

    seconds, _depth, _since = 0.0, 0, 0.0

    def on_start(self, event: event.Event) -> None:
        if not self._depth:
            self._since = time.monotonic()
        self._depth += 1

    def on_end(self, event: event.Event) -> None:
        if self._depth == 1:
            self.seconds += time.monotonic() - self._since
        self._depth = max(self._depth - 1, 0)


_COMPILING = _Compiling()
event.register("numba:compiler_lock", _COMPILING)


class Deadline:
    """Passes after so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() - _COMPILING.seconds + seconds

    @property
    def passed(self) -> bool:
        return time.monotonic() - _COMPILING.seconds > self._end
