"""What is happening to a running robot, from only what it reports."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from motorium.control.contact import Alarm, listen, new_alarm
from motorium.control.inputs import examine, sane, stack
from motorium.core.arrays import Array, as_positive
from motorium.core.errors import MotoriumError
from motorium.core.jit import inlined, kernel
from motorium.core.pinned import Pinned, unpin
from motorium.dynamics import observer
from motorium.dynamics.equation import Equation, Terms, new_terms
from motorium.dynamics.learning import Learning, gather, interrupt, study
from motorium.dynamics.model import Dynamics
from motorium.dynamics.observer import Residual, Track
from motorium.logs.causal import TAU
from motorium.robot.robot import Robot

LONGEST_CYCLE = 1.0  # s

_SIGNALS = ("q", "tau", "dq")
_REFUSED, _UNCHANGED, _FRESH = range(3)


class Status(NamedTuple):
    """A monitor's findings; arrays are (n_joints,).

    Attributes:
        contact: whether something has been pushing the robot for a tenth of a second.
        residual: measured less predicted torque below about 4 Hz [N m or N]. An outside push
            shows with the opposite sign, as the drives resist it.
        sd: the spread that the model expects of the residual.
        score: the residual in units of that spread.
    """

    contact: bool
    residual: Array
    sd: Array
    score: Array


class Watch(NamedTuple):
    """All that `explain` works on."""

    equation: Equation
    terms: Terms
    track: Track
    residual: Residual
    alarm: Alarm
    learning: Learning
    learns: bool


class Monitor:
    """Compares a robot's torque with its model's, raises a contact alarm and can keep learning.

    Args:
        model: a `Dynamics`, or a `Robot` to start from its file. To start from nothing, give
            `Dynamics.blank(n_joints)`.
        dt: the time between readings [s].
        learn: whether to go on learning, which never changes the model that was given.

    Attributes:
        model: the monitor's own copy, with all that it has learned.
    """

    def __init__(self, model: Dynamics | Robot, *, dt: float, learn: bool = False) -> None:
        self.dt = as_positive("dt", dt)
        if self.dt > LONGEST_CYCLE:
            raise MotoriumError(f"dt is {dt:g}; give it in seconds, at most {LONGEST_CYCLE:g}")
        self.model = _own_model(model, learn)
        self._n = n = self.model.n_joints
        e, track = self.model.equation, observer.new_track(n, self.dt)
        period = self.dt * track.signals.stride
        parts = observer.new_residual(n), new_alarm(n, period), self.model.learning(period, self.dt)
        self.watch = Watch(e, new_terms(e), track, *parts, bool(learn))
        self._status = self.status
        self._pinned = Pinned(self.watch)
        _update(self._pinned.block, np.full((2, n), np.nan))  # loads it ahead of the loop

    def update(self, q: ArrayLike, dq: ArrayLike | None, tau: ArrayLike) -> Status:
        """Take the next reading, and return the findings, which are renewed every 10 ms.

        Each argument is (n_joints,). `dq` is None if the robot reports no velocity, and `tau` is
        the total torque at the joints over the cycle that has just ended.
        """
        rows = stack(_SIGNALS, (q, tau) if dq is None else (q, tau, dq), self._n)
        outcome = _update(self._pinned.block, rows)
        if outcome == _REFUSED:
            examine(_SIGNALS, rows, self._n)
        if outcome == _FRESH:
            self._status = self.status
        return self._status

    @property
    def status(self) -> Status:
        """The latest findings. They are all zero for the first few readings."""
        r = self.watch.residual
        error, sd = r.error[1].copy(), np.sqrt(r.variance[1])
        return Status(bool(self.watch.alarm.state[1]), error, sd, error / sd if sd[0] else 0 * sd)

    def reset(self) -> None:
        """Forget the motion so far, as is needed after a pause. What was learned is kept."""
        w = self.watch
        for part in (w.track.signals.count, w.alarm.state, *w.residual):
            part.fill(0)
        interrupt(w.learning)
        self._status = self.status

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy so that the kernels of the copy work on the copy's `model`."""
        model = copy.deepcopy(self.model, memo)
        memo[id(self.model.equation)] = model.equation
        memo[id(self.model.experience)] = model.experience
        twin = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def _own_model(model: object, learn: bool) -> Dynamics:
    if isinstance(model, Robot):
        return Dynamics.blank(model)
    if not isinstance(model, Dynamics):
        raise MotoriumError(
            f"model is {type(model).__name__}; give a fitted model, a Robot, or to start from "
            "nothing Dynamics.blank(n_joints)"
        )
    if not (learn or model.equation.belief.mean.any()):
        raise MotoriumError("the model is blank and predicts nothing; fit it or pass learn=True")
    return model.copy()


@inlined
def explain(w: Watch, fresh: bool) -> None:
    """Do one cycle's work, after `observer.predict` if the cycle gave a `fresh` sample.

    The residual's explanations are tried in order: contact, which holds learning back, then drift.
    """
    if fresh:
        observer.subtract(w.equation, w.terms, w.track, w.residual)
        suspect = listen(w.alarm, w.equation, w.terms, w.track, w.residual.raw)
        if w.learns:
            gather(w.equation, w.learning, w.terms, w.track.signals.sample[TAU], suspect)
    if w.learns:
        study(w.equation, w.learning)


@kernel
def _update(block: Any, rows: Array) -> int:
    if not sane(rows):
        return _REFUSED
    w, dq = unpin(block), rows[2] if len(rows) > 2 else rows[0, :0]
    fresh = observer.take(w.track, w.equation.to_motors, rows[0], dq, rows[1])
    if fresh:
        observer.predict(w.equation, w.terms, w.track)
    explain(w, fresh)
    return _FRESH if fresh else _UNCHANGED
