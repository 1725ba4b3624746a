"""Offline payload estimation: split a log where the load changes, and filter each interval."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from motorium.core import BAND_SDS, Array, Indices, Mask, MotoriumError, listing, single_threaded
from motorium.dynamics import (
    FRICTION_SD_BETWEEN_DAYS,
    Dynamics,
    Equation,
    Evaluation,
    Motion,
    ServoModel,
    add_residual,
    new_evaluation,
    parametric_torque,
)
from motorium.identify import every_window, guard
from motorium.jit import kernel
from motorium.logs import Log
from motorium.numerics import Gaussian
from motorium.payload import kalman_filter, kalman_filter_bank, observations
from motorium.payload.augmented import Augmented
from motorium.payload.kalman_filter_bank import SHORTEST_REST, KalmanFilterBank
from motorium.payload.load import DETERMINED, Load
from motorium.payload.observations import Carrier
from motorium.payload.segmentation import (
    ConditionalLoad,
    Evidence,
    Group,
    drive_errors,
    group_pieces,
)
from motorium.payload.servo_weighing import weigh_by_servos

_SHORTEST = 25  # windows, about a second; anything shorter is a change in progress or a bump
_SHORTEST_UNDETERMINED = 75  # the same where the mass cannot be told, as while an upright arm rings
_MARGIN = 4  # windows left out on each side of a change
_SHORTEST_MOVE, _LONGEST_PIECE = 8, 64  # windows


def weigh(model: Dynamics | Augmented | ServoModel, log: Log, *, frame: str | None = None) -> Load:
    """Return what `frame` held during a log, beyond what it held when the model was fitted.

    If the load changed, the result is the one held longest, but it is not `steady` and its
    interval takes in the others. `weigh_intervals` gives each by itself. A `ServoModel` weighs by
    tracking error, and takes one load throughout.
    """
    if isinstance(model, ServoModel):
        return weigh_by_servos(model, log, frame)
    whole, loads = weigh_in_full(Augmented.of(model, frame), log)
    if not whole.steady:
        logging.getLogger("motorium").warning(
            "%s: the load changes (%s kg), so no one mass fits it; weigh_intervals gives each",
            log.name,
            listing(f"{load.mass:.3g}" for load in loads),
        )
    return whole


@single_threaded
def weigh_intervals(
    model: Dynamics | Augmented, log: Log, *, frame: str | None = None
) -> list[Load]:
    """Return, in order, each load that was held for about a second or more; see `weigh`."""
    recorded = LogObservations.of(Augmented.of(model, frame), log)
    return [interval.load for interval in recorded.intervals()]


@single_threaded
def weigh_in_full(augmented: Augmented, log: Log) -> tuple[Load, list[Load]]:
    """Return what `weigh` and `weigh_intervals` do, from one pass over the log."""
    intervals = LogObservations.of(augmented, log).intervals()
    loads = [interval.load for interval in intervals]
    if len(loads) == 1:
        return loads[0], loads
    main = loads[int(np.argmax([len(interval.windows) for interval in intervals]))]
    furthest = max(loads, key=lambda load: abs(load.mass - main.mass))
    steps = np.array([load.parameters - main.parameters for load in loads])
    step = (furthest.parameters - main.parameters) / BAND_SDS
    covariance = furthest.covariance + np.outer(step, step) + steps.T @ steps / len(steps)
    start, end = loads[0].start, loads[-1].end
    return replace(main, covariance=covariance, start=start, end=end, steady=False), loads


class Interval(NamedTuple):
    """The windows in which a log had one load, and that load."""

    windows: Indices
    load: Load


@dataclass(frozen=True)
class LogObservations:
    """What each window of a log says about the load; arrays have them along the first axis."""

    augmented: Augmented
    observations: Array  # (n_windows, n_joints, carrier.WIDTH)
    time: Array  # (n_windows, 2) of the first and last sample
    duration: Array  # [s]; infinite for static poses
    moving: Mask

    @classmethod
    def of(cls, augmented: Augmented, log: Log) -> Self:
        """Return the observations in a log, after checking it."""
        model, equation = augmented.model, augmented.model.equation
        windows = every_window(guard(model.align(log), model), equation.to_motors)
        if not len(windows):
            raise MotoriumError(f"{log.name} is too short to weigh; record at least a second")
        observed = np.zeros((len(windows), model.n_joints, observations.WIDTH))
        sample = np.zeros(observed.shape[1:])
        _observe(
            equation,
            augmented.carrier,
            new_evaluation(equation),
            windows.motion,
            windows.tau,
            sample,
            observed,
        )
        # Static poses are read as they were for the fit, which has measured their errors.
        observed[np.isinf(windows.duration), :, observations.AT_REST] = 0.0
        return cls(
            augmented=augmented,
            observations=observed,
            time=windows.time[:, [0, -1]],
            duration=windows.duration,
            moving=windows.moving,
        )

    def intervals(self) -> list[Interval]:
        """Return the intervals in which the load was constant, in order."""
        stretches = self._stretches()
        pieces = [piece for stretch in stretches for piece in self._pieces(stretch)]
        groups = group_pieces([self._evidence(piece) for piece in pieces])
        # A rest between two loads belongs to neither, as it does not show when the load changed.
        kept = np.concatenate(stretches)
        starts = np.searchsorted(kept, [0, *(pieces[x.pieces[0]][0] for x in groups[1:])])
        ends = np.searchsorted(kept, [*(pieces[x.pieces[-1]][-1] for x in groups[:-1]), kept[-1]])
        windows = [kept[start : end + 1] for start, end in zip(starts, ends, strict=True)]
        evidence = [self._evidence(each) for each in windows]
        errors = drive_errors(evidence)
        return [
            Interval(each, self._load(each, ConditionalLoad.of(own).joint(errors), group))
            for each, own, group in zip(windows, evidence, groups, strict=True)
        ]

    def _stretches(self) -> list[Indices]:
        """Return the windows between the changes that the filter bank finds, if they last."""
        everything = np.arange(len(self.observations))
        starts = np.unique(self._filter(everything, kalman_filter_bank.N_ALTERNATIVES)[1])
        stretches = np.split(everything, starts[starts > 0])
        inner = (
            each[(each[0] > 0) * _MARGIN : len(each) - (each is not stretches[-1]) * _MARGIN]
            for each in stretches
            if len(each) >= _SHORTEST
        )
        lasting = [
            each for each in inner if len(each) >= _SHORTEST_UNDETERMINED or self._tells_mass(each)
        ]
        return lasting if 2 * sum(map(len, lasting)) > len(everything) else stretches

    def _tells_mass(self, windows: Indices) -> bool:
        load = ConditionalLoad.of(self._evidence(windows))
        return bool(2.0 * load.covariance[0, 0] < DETERMINED**2)

    def _pieces(self, stretch: Indices) -> list[Indices]:
        """Cut a stretch at its rests, where a load may change unseen, and cut long moves too."""
        moving = np.flatnonzero(self.moving[stretch])
        moves = np.split(moving, 1 + np.flatnonzero(np.diff(moving) > SHORTEST_REST))
        return [
            stretch[part[0] : part[-1] + 1]
            for move in moves
            if len(move) >= _SHORTEST_MOVE
            for part in np.array_split(move, -(-len(move) // _LONGEST_PIECE))
        ] or [stretch]

    def _evidence(self, windows: Indices) -> Evidence:
        """Return what some windows say about one load and the drives."""
        bank = self._filter(windows, 0)[0]
        states = kalman_filter.lasting_states(self.augmented.model.n_joints)
        posterior = Gaussian(bank.means[0, states], bank.covariances[0][np.ix_(states, states)])
        return Evidence.of(posterior, int(self.moving[windows].sum()))

    def _load(self, windows: Indices, belief: Gaussian, group: Group) -> Load:
        """Return the load of some windows, given the belief about the filter's lasting states."""
        model, carrier = self.augmented.model, self.augmented.carrier
        bank = kalman_filter_bank.new_filter_bank(carrier, model, 0, forgetting=0.0)
        states = kalman_filter.lasting_states(model.n_joints)
        bank.means[0, states], bank.covariances[0][np.ix_(states, states)] = belief
        kalman_filter_bank.update_estimate(carrier, bank)
        unit = carrier.prior[:, 0]
        systematic = self.augmented.systematic_covariance(bank.estimate.mean)
        return Load(
            self.augmented.frame,
            bank.estimate.mean,
            bank.estimate.covariance + group.scatter * np.outer(unit, unit) + systematic,
            carrier,
            start=float(self.time[windows[0], 0]),
            end=float(self.time[windows[-1], 1]),
            resolution=group.resolution * float(np.linalg.norm(carrier.prior[0])),
        )

    def _filter(self, windows: Indices, n_alternatives: int) -> tuple[KalmanFilterBank, Indices]:
        """Return the filter bank after the windows, and for each the window of the last change."""
        model, carrier = self.augmented.model, self.augmented.carrier
        bank = kalman_filter_bank.new_filter_bank(carrier, model, n_alternatives, forgetting=0.0)
        duration, since = self.duration[windows], np.empty(len(windows), np.int64)
        if np.isinf(duration).all():  # static friction does not follow the others' temperature
            bank.system.own_friction_sd[:] = FRICTION_SD_BETWEEN_DAYS
        gaps = np.abs(np.diff(self.time[windows, 0], prepend=np.inf)) > 3 * duration
        _run_filter_bank(
            model.equation,
            carrier,
            bank,
            self.observations,
            windows,
            np.where(gaps, np.inf, duration),
            since,
        )
        return bank, since


@kernel
def _observe(
    equation: Equation,
    carrier: Carrier,
    evaluation: Evaluation,
    motion: Motion,
    tau: Array,
    sample: Array,
    out: Array,
) -> None:
    q, dq, ddq, friction_state = motion
    for window in range(len(q)):
        for k in range(q.shape[1]):
            parametric_torque(
                equation,
                evaluation,
                q[window, k],
                dq[window, k],
                ddq[window, k],
                friction_state[window, k],
            )
            add_residual(equation, evaluation)
            observations.observe(equation, carrier, evaluation, tau[window], sample)
            observations.accumulate(sample, 1.0 / q.shape[1], out[window])
        observations.fill_parameter_variance(equation, evaluation, out[window])


@kernel
def _run_filter_bank(
    equation: Equation,
    carrier: Carrier,
    bank: KalmanFilterBank,
    observed: Array,
    windows: Indices,
    elapsed: Array,
    since: Indices,
) -> None:
    for k in range(len(windows)):
        kalman_filter_bank.begin_window(equation, carrier, bank, observed[windows[k]], elapsed[k])
        kalman_filter_bank.advance(equation, bank, len(bank.log_odds))
        since[k] = bank.start_window[0]
