"""Feed-forward from a model plus PD feedback.

This is eq 19 of "Planning and Moving in Dynamic Environments".
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motorium.context.continuous.load import Load
from motorium.context.discrete import tracking
from motorium.context.discrete.online import Recognised
from motorium.context.discrete.recognition import Recognition
from motorium.control.added import Added, adopt, estimate, new_added
from motorium.control.carrying import Carrying, support
from motorium.control.fade import Fade, new_fade, update_share
from motorium.control.inputs import examine, sane, stack
from motorium.control.limits import Bounds, new_bounds, restrain
from motorium.control.monitor import Model, Monitor, Status
from motorium.control.watch import Watch, explain, in_force
from motorium.core.arrays import Array, Indices, Mask, as_each, as_finite, as_floats
from motorium.core.errors import MotoriumError
from motorium.core.jit import inlined, kernel
from motorium.core.pinned import Pinned, unpin
from motorium.dynamics import observer
from motorium.dynamics.equation import Equation, Terms, advance, correct, evaluate, new_terms
from motorium.dynamics.model import Dynamics
from motorium.logs.causal import TAU, shortest_turn
from motorium.robot.robot import Robot

_SIGNALS = ("q", "dq", "q_des", "dq_des", "ddq_des", "tau_measured")
_Q, _DQ, _Q_DES, _DQ_DES, _DDQ_DES, _MEASURED = range(6)


class Law(NamedTuple):
    """All that `_step` works on; arrays are (n,) unless noted."""

    watch: Watch
    added: Added
    adopts: bool  # whether measured torque teaches what the robot adds
    mixing: bool
    fade: Fade
    bounds: Bounds
    kp: Array
    kd: Array
    assist: Array  # (1,)
    continuous: Mask
    terms: Terms  # at the target
    memory: Array  # (n, MEMORY_SIZE) of friction, along the targets
    expected: Array  # what the robot adds
    feedforward: Array
    feedback: Array
    command: Array
    source: Indices  # (1,) the number of signals in the last step; 0 before the first


class Controller:
    """Torque control that adds PD feedback to a model's prediction, and can keep learning.

    Args:
        model: as for `Monitor`, or None to start from nothing with as many joints as gains.
        dt: the control cycle [s].
        kp, kd: gains [N m/rad, N m s/rad], one for each joint or one for all.
        robot_adds: what the robot adds to each command by itself: "nothing", "gravity" or
            "gravity+friction". That part is left out of the command.
        payload_frame: where to weigh a load, which is compensated as far as it is certain.
        mixing: whether a bank's contexts act by their probabilities, or the likeliest alone. With
            a `payload_frame` only the one that the load is weighed against acts.
        learn: whether to go on learning, which never changes the model that was given.
        effort_limit: the largest torque [N m or N]; see `control.limits` for the default.
        rate_limit: the fastest change of the command [N m/s]; by default the effort limit in 0.1 s.
    """

    def __init__(
        self,
        model: Model | Robot | None,
        *,
        dt: float,
        kp: ArrayLike,
        kd: ArrayLike,
        robot_adds: str,
        payload_frame: str | None = None,
        mixing: bool = True,
        learn: bool = False,
        effort_limit: ArrayLike | None = None,
        rate_limit: ArrayLike | None = None,
    ) -> None:
        model = _blank(kp, kd) if model is None else model
        self._monitor = Monitor(model, dt=dt, payload_frame=payload_frame, learn=learn)
        own, watch = self._monitor.dynamics, self._monitor.watch
        self._n = n = own.n_joints
        kp, kd = _gains("kp", kp, n), _gains("kd", kd, n)
        self._law = Pinned(
            Law(
                watch,
                new_added(own.equation, robot_adds),
                watch.learns and not own.fitted,
                bool(mixing) and watch.carrying is None,
                new_fade(own),
                new_bounds(own, self._monitor.dt, kp, effort_limit, rate_limit),
                kp,
                kd,
                np.ones(1),
                np.zeros(n, bool) if own.nominal is None else own.nominal.continuous.copy(),
                new_terms(own.equation),
                watch.track.memory.copy(),
                expected=np.zeros(n),
                feedforward=np.zeros(n),
                feedback=np.zeros(n),
                command=np.zeros(n),
                source=np.zeros(1, np.int64),
            )
        )
        _step(self._law.block, np.full((5, n), np.nan), np.empty(n))  # loads it ahead of the loop

    def step(
        self,
        q: ArrayLike,
        dq: ArrayLike,
        q_des: ArrayLike,
        dq_des: ArrayLike,
        ddq_des: ArrayLike,
        tau_measured: ArrayLike | None = None,
    ) -> Array:
        """Return the torque to command for this cycle. It and each argument are (n_joints,).

        `tau_measured` is the total at the joints over the previous cycle. Without it, the total is
        taken to be the previous command plus what the robot adds.
        """
        signals: tuple[ArrayLike, ...] = q, dq, q_des, dq_des, ddq_des
        if tau_measured is not None:
            signals += (tau_measured,)
        rows, tau = stack(_SIGNALS, signals, self._n), np.empty(self._n)
        if not _step(self._law.block, rows, tau):
            examine(_SIGNALS, rows, self._n)
            raise MotoriumError("the model gives no finite torque for this target; load it again")
        return tau

    def expect_load(self) -> None:
        """Say that the load changes now, so that it is compensated as soon as it shows."""
        self._monitor.expect_load()

    def expect_no_load(self) -> None:
        """Say that the gripper lets go now, which leaves no load and a bank's first context."""
        self._monitor.reset()

    def reset(self) -> None:
        """Start afresh, as is needed after a pause. What was learned is kept.

        The next command is not held to the rate limit, so do not call this in a running loop.
        """
        self._monitor.reset()
        self._law.value.source[0] = 0

    @property
    def model(self) -> Any:
        """Its own model, with all that it has learned; see `Monitor.model`."""
        return self._monitor.model

    @property
    def status(self) -> Status:
        """What its monitor finds."""
        return self._monitor.status

    @property
    def contact(self) -> bool:
        """The alarm alone, which is quicker to read. Reacting to it is up to the caller."""
        return bool(self._monitor.watch.alarm.state[1])

    @property
    def context(self) -> Recognised | None:
        """Which context of a bank holds."""
        return self._monitor.context

    @property
    def load(self) -> Load | None:
        """What is held at the payload's frame."""
        return self._monitor.load

    @property
    def feedforward(self) -> Array:
        """The model's part of the last command, before limits."""
        return self._law.value.feedforward.copy()

    @property
    def feedback(self) -> Array:
        """The PD part of the last command, before limits."""
        return self._law.value.feedback.copy()

    @property
    def effort_limit(self) -> Array:
        """The largest torque of each joint."""
        return self._law.value.bounds.effort.copy()

    @property
    def kp(self) -> Array:
        """The position gains. They change only when assigned."""
        return self._law.value.kp.copy()

    @kp.setter
    def kp(self, gains: ArrayLike) -> None:
        self._law.value.kp[:] = _gains("kp", gains, self._n)

    @property
    def kd(self) -> Array:
        """The velocity gains. They change only when assigned."""
        return self._law.value.kd.copy()

    @kd.setter
    def kd(self, gains: ArrayLike) -> None:
        self._law.value.kd[:] = _gains("kd", gains, self._n)

    @property
    def assist(self) -> float:
        """The share of the feed-forward that is used: 1 at first, and 0 for pure PD control."""
        return float(self._law.value.assist[0])

    @assist.setter
    def assist(self, share: float) -> None:
        if not 0.0 <= as_finite("assist", share, ()) <= 1.0:
            raise MotoriumError(f"assist is {share:g}; it must be from 0 to 1")
        self._law.value.assist[0] = share


def _blank(kp: ArrayLike, kd: ArrayLike) -> Dynamics:
    sizes = as_floats("kp", kp).shape + as_floats("kd", kd).shape
    if not sizes:
        raise MotoriumError("with no model, give kp for each joint so that their number is known")
    return Dynamics.blank(sizes[0])


def _gains(name: str, value: ArrayLike, n: int) -> Array:
    gains = as_each(name, value, n)
    if gains.min() < 0.0:
        raise MotoriumError(f"{name} holds {gains.min():g}; a negative gain is unstable")
    return gains


@kernel
def _step(block: Any, rows: Array, out: Array) -> bool:
    """Write the command to `out`. Return False if there is none to give."""
    if not sane(rows):
        return False
    law = unpin(block)
    _observe(law, rows)
    started = law.source[0] > 0
    elapsed = law.watch.track.signals.dt if started else math.inf
    _feed_forward(law, law.watch.carrying, rows, elapsed)
    for j in range(len(out)):
        error = rows[_Q_DES, j] - rows[_Q, j]
        error = shortest_turn(error) if law.continuous[j] else error
        law.feedback[j] = law.kp[j] * error + law.kd[j] * (rows[_DQ_DES, j] - rows[_DQ, j])
        out[j] = law.feedforward[j] + law.feedback[j]
        if not abs(out[j]) < math.inf:
            return False
    restrain(law.bounds, law.expected, started, law.command, out)
    law.source[0] = len(rows)
    return True


@inlined
def _observe(law: Law, rows: Array) -> None:
    """Show the monitor the cycle that has just ended."""
    w, measured = law.watch, len(rows) > _MEASURED
    if law.added.anything and law.source[0] != len(rows):
        w.track.signals.count[0] = 0  # a window must not mix commands with totals
    tau = rows[_MEASURED] if measured else law.command
    fresh = observer.take(w.track, w.equation.to_motors, rows[_Q], rows[_DQ], tau)
    if fresh:
        observer.predict(in_force(w, w.recognition), w.terms, w.track)
    if fresh and law.added.anything:
        if not measured:
            estimate(law.added, w.equation, w.terms, law.expected)
            for j in range(len(tau)):
                w.track.signals.sample[TAU, j] += law.expected[j]
        elif law.adopts:
            adopt(law.added, w.equation.belief.mean)
    explain(w, fresh)


@inlined
def _blend(law: Law, r: Recognition | None, elapsed: float) -> Equation:
    """Return the equation of the feed-forward, which passes smoothly from context to context."""
    w = law.watch
    if r is not None:
        tracking.blend(r, elapsed, tracking.MIXTURE if law.mixing else w.choice[0]["context"])
        return tracking.blended_equation(w.equation, r)
    return w.equation


@inlined
def _feed_forward(law: Law, c: Carrying | None, rows: Array, elapsed: float) -> None:
    e, t = _blend(law, law.watch.recognition, elapsed), law.terms
    advance(e.to_motors, law.memory, rows[_DQ_DES], elapsed, law.memory)
    evaluate(e, t, rows[_Q_DES], rows[_DQ_DES], rows[_DDQ_DES], law.memory)
    correct(e, t)
    if c is not None:
        support(c, e, t, elapsed)
    if law.added.anything:
        estimate(law.added, e, t, law.expected)
    if law.fade.needed:
        update_share(law.fade, e, t, law.watch.track.signals.dt)
    for j in range(len(t.torque)):
        law.feedforward[j] = law.assist[0] * law.fade.share[j] * (t.torque[j] - law.expected[j])
