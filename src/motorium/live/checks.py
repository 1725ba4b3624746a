"""The checks of a log, run on the latest seconds of a stream until they have seen it move."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from motorium.core import Array, MotoriumError, held_messages
from motorium.dynamics import Dynamics
from motorium.identify import guard
from motorium.logs import DescribedLog, Log, announce, usual_step

_OPENING, _FEWEST_ROWS = 0.5, 10  # s and rows, from which the rate is known
_WINDOW = 10.0  # s that are checked at a time
_MOST_ROWS = 20_000
_RETRY = 2.0  # s, after a check has failed
_SEEN_ENOUGH = 3  # windows with motion, if some joints never join in
# These describe one window, and say nothing of how the stream must be read.
_OF_THE_WINDOW = ("no-motion", "still-joints", "gaps", "stamp-order", "wrapped-angles")


class StreamChecks:
    """Decides whether a stream can be trusted, and repairs it as a file would be.

    Attributes:
        dt: the usual time between rows [s]; None until the first check has passed.
        refusal: why the rows cannot be used, or None.
    """

    def __init__(self, model: Dynamics) -> None:
        self._model = model
        self.dt: float | None = None
        self.refusal: str | None = None
        self._told: set[str] = set()
        self._factors: dict[str, Array | None] = {}
        self.restart()

    def restart(self) -> None:
        """Check afresh, as the publisher may be another. Rows wait until the first check."""
        self._window: list[DescribedLog] = []
        self._rows, self._seconds, self._due, self._passes = 0, 0.0, _OPENING, 0
        self._is_opening = True

    def add(self, log: DescribedLog) -> Log | None:
        """Take the next rows. Return those that can now be used, repaired."""
        if self._passes >= _SEEN_ENOUGH:
            return self._repaired(log)
        assert log.time is not None
        before = self._window[-1].time if self._window else log.time[:1]
        steps = np.diff(log.time, prepend=before[-1])  # type: ignore[index]
        # Stamps that stand still, or leap, must not keep the check from coming.
        self._seconds += float(np.where((steps > 0) & (steps < 1), steps, 1e-3).sum())
        self._rows += len(log)
        self._window.append(log)
        if self._rows >= _MOST_ROWS or (self._seconds >= self._due and self._rows >= _FEWEST_ROWS):
            window = _joined(self._window)
            log = window if self._is_opening else log
            self._check(window)
        return None if self._is_opening or self.refusal else self._repaired(log)

    def warm_up(self) -> None:
        """Load what the checks need, which would otherwise hold up the first that sees motion."""
        time = np.arange(0.0, _WINDOW, 0.01)
        rates = np.linspace(1.0, 2.0, self._model.n_joints)
        q, dq = np.sin(np.outer(time, rates)), rates * np.cos(np.outer(time, rates))
        log = Log(time, q, dq, tau=q + dq, joint_names=self._model.joint_names)
        with held_messages(), suppress(MotoriumError):
            guard(log, self._model.nominal)

    def _check(self, window: DescribedLog) -> None:
        self._window, self._rows, self._seconds = [], 0, 0.0
        self._is_opening = False
        try:
            with held_messages():
                checked = guard(self._model.align(window), self._model)
            dt = float(f"{usual_step(checked):.2g}")
            factors = _factors(window, checked)
        except MotoriumError as error:
            # Only as long a window as showed the fault can show that it has gone.
            self.refusal, self._due, self._passes = str(error), max(self._due, _RETRY), 0
            return
        codes = {finding.code for finding in checked.findings}
        if "no-motion" in codes and self._due == _WINDOW and self.refusal:
            return  # nor can a robot that stands still
        self.refusal, self._due = None, _WINDOW if self._due > _OPENING else _RETRY
        if self.dt is None or not 0.8 < dt / self.dt < 1.25:
            self.dt = dt
        if "no-motion" not in codes:
            self._passes += self._due == _WINDOW
        self._take_repairs(checked, factors)

    def _take_repairs(self, checked: Log, factors: dict[str, Array | None]) -> None:
        """Keep a repair that was once needed: a later window may move too little to show it."""
        self._factors |= factors
        new = [x for x in checked.findings if x.code not in (*_OF_THE_WINDOW, *self._told)]
        self._told.update(finding.code for finding in new)
        announce(checked.name, new)
        if "velocity-delay" in (finding.code for finding in new):
            logging.getLogger("motorium").info("Live, velocity is derived from position instead.")

    def _repaired(self, log: DescribedLog) -> Log:
        repairs = {
            name: None if factor is None else signal * factor
            for name, factor in self._factors.items()
            if (signal := getattr(log, name)) is not None
        }
        return replace(log, **repairs) if repairs else log  # type: ignore[arg-type]


def _joined(logs: list[DescribedLog]) -> DescribedLog:
    parts = {name: [getattr(log, name) for log in logs] for name in ("time", "q", "dq", "tau")}
    signals = {
        name: None if any(part is None for part in own) else np.concatenate(own)
        for name, own in parts.items()
    }
    return replace(logs[-1], **signals)  # type: ignore[arg-type]


def _factors(given: Log, checked: Log) -> dict[str, Array | None]:
    """Return what the checks multiplied each signal by that they changed, (n_joints,).

    Velocity that was repaired in another way gets None, and is then derived from position.
    """
    factors: dict[str, Array | None] = {}
    for name in ("dq", "tau"):
        before, after = getattr(given, name), getattr(checked, name)
        if before is None or np.array_equal(before, after):
            continue
        factors[name] = None
        if after is not None and after.shape == before.shape:
            size = np.sum(before**2, axis=0)
            ratio = np.sum(before * after, axis=0) / np.where(size > 0, size, 1.0)
            if np.allclose(before * ratio, after):
                factors[name] = np.where(size > 0, ratio, np.median(ratio[size > 0]))
    if "tau" in factors and factors["tau"] is None:
        repairs = " ".join(x.message for x in checked.findings if x.severity == "repaired")
        raise MotoriumError(f"{given.name} needs a repair that only a file can have: {repairs}")
    return factors
