"""The outside force along a log, which `predict` adds when it is given a frame."""

from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from motorium.control import Monitor
from motorium.core import BAND_SDS, Array, MotoriumError, listing
from motorium.dynamics import Dynamics
from motorium.logs import Log, usual_step
from motorium.report import Panel, Section, Table, charts

COMPONENTS = ("fx", "fy", "fz", "mx", "my", "mz")

_UNITS = ("N",) * 3 + ("N m",) * 3
_MOST_LISTED = 20  # events in the summary
_WIDEST_BAND = 5  # times its median; a wider one would flatten the plot


class Event(NamedTuple):
    """A stretch of a log in which the supervisor's state was not "free"."""

    state: str
    start: float  # s, on the log's clock
    end: float
    force: float  # the largest [N]
    detail: str  # the link that was most often the likeliest, or the fault


class Forces(NamedTuple):
    """What a `Monitor` finds along a log, a row at a time."""

    frame: str
    time: Array  # (n_rows,) s, on the log's clock
    wrench: Array  # (n_rows, 6)
    sd: Array  # (n_rows, 6)
    contact: Array  # (n_rows,) 1 during the alarm, and otherwise 0
    events: list[Event]

    def columns(self) -> dict[str, Array]:
        """Return the columns for a CSV file."""
        parts = {"wrench": self.wrench, "wrench_sd": self.sd}
        named = {
            f"{kind}_{x}": parts[kind][:, k] for kind in parts for k, x in enumerate(COMPONENTS)
        }
        return named | {"contact": self.contact}

    def facts(self) -> dict[str, Any]:
        """Return the findings for programs."""
        return {"force_frame": self.frame, "events": [event._asdict() for event in self.events]}

    def headline(self) -> str:
        """Return the sentence that says whether anything touched the robot."""
        if not self.events:
            return "Nothing touched the robot hard enough to be sure of."
        counts = Counter(event.state for event in self.events).items()
        found = (f"{state} ({'once' if n == 1 else f'{n} times'})" for state, n in counts)
        return f"The log shows {listing(found)}."

    def summary(self) -> list[str | Table]:
        """Return the findings for people."""
        text = f"The wrench at {self.frame} is written too."
        if not self.events:
            return [text]
        if len(self.events) > _MOST_LISTED:
            text += f" These are the first {_MOST_LISTED} of {len(self.events)} events."
        header = "State", "From [s]", "To [s]", "Largest force [N]", "Link or fault"
        rows = [(x.state, f"{x.start:.2f}", f"{x.end:.2f}", *x[3:]) for x in self.events]
        return [text, Table(header, rows[:_MOST_LISTED])]

    def section(self) -> Section:
        """Return a panel for each component, with its band."""
        parts, usual = [], np.median(self.sd, axis=0)
        sds = np.where(self.sd > _WIDEST_BAND * usual, np.nan, self.sd)
        for name, unit, mean, sd in zip(COMPONENTS, _UNITS, self.wrench.T, sds.T, strict=True):
            band = charts.band("95% band", self.time, mean - BAND_SDS * sd, mean + BAND_SDS * sd)
            parts.append(Panel(name, unit, [band, charts.line("estimate", self.time, mean)]))
        text = f"The force and moment on the robot at {self.frame}, in the axes of its root."
        if np.isnan(sds).any():
            text += (
                f" The band is left out where it is over {_WIDEST_BAND} times its usual width, as "
                "at the start: there the estimate says next to nothing."
            )
        return Section("Outside wrench", [text, charts.panels(parts, charts.LOG_CLOCK)])


def estimate_forces(model: Dynamics, log: Log, frame: str) -> Forces:
    """Replay a log, whose joints are in the model's order, through a `Monitor`."""
    if log.tau is None or log.time is None:
        missing = "torque" if log.tau is None else "time"
        raise MotoriumError(f"{log.name} has no {missing}, so no force can be estimated from it")
    monitor, time = Monitor(model, dt=usual_step(log), force_frame=frame), log.time
    (wrench, sd), contact, labels = np.empty((2, len(log), 6)), np.empty(len(log)), []
    for row, stamp in enumerate((time - time[0]).tolist()):
        dq = None if log.dq is None else log.dq[row]
        status = monitor.update(log.q[row], dq, log.tau[row], stamp)
        wrench[row], sd[row], contact[row] = status.wrench, status.wrench_sd, status.contact
        labels.append((status.state, status.fault or status.link or ""))
    return Forces(frame, time, wrench, sd, contact, _events(time, wrench, labels))


def _events(time: Array, wrench: Array, labels: list[tuple[str, str]]) -> list[Event]:
    events, first = [], 0
    for state, run in groupby(labels, key=lambda label: label[0]):
        details = [detail for _, detail in run]
        rows, first = slice(first, first + len(details)), first + len(details)
        if state != "free":
            force = float(np.linalg.norm(wrench[rows, :3], axis=1).max())
            detail = max(dict.fromkeys(details), key=details.count)
            events.append(Event(state, float(time[rows][0]), float(time[rows][-1]), force, detail))
    return events
