"""`compare`: what a log shows to have changed since a model was fitted."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from motorium.core import BAND_SDS, Array, MotoriumError, listing, single_threaded
from motorium.dynamics import Dynamics, ServoModel
from motorium.identify.changes.explanation import Explanation
from motorium.identify.changes.hypotheses import Deviations, Hypothesis, Kind
from motorium.identify.changes.selection import rivals
from motorium.identify.checks.effort import guard
from motorium.identify.servo.changes import KINDS, find_deviations, load_frame
from motorium.identify.windows import Windows, cut
from motorium.logs import Log, LogNote

_UNEXPLAINED = 3.0  # times the errors that the model expects
_UNSEEN = 0.15  # the s.d. of a share of friction at which a change could well be missed
_FEWEST_WINDOWS = 25  # one second
_PARTS = {
    "coulomb": "Coulomb friction",
    "viscous": "viscous friction",
    "stiffness": "stiffness",
    "torque": "torque zero",
    "position": "position zero",
}


@dataclass(frozen=True)
class Change:
    """One way in which a robot differs from its model. `str` gives it with its 95% interval.

    Attributes:
        kind: "friction", "payload", "gain" or "offset".
        joint: its name, or None for a payload.
        size, sd: in `unit`. A gain or an offset is by how much a sensor now reads too high.
        unit: "" for friction and gain, whose size is a share: 0.3 is +30%. "kg" for a payload,
            and that of the sensor for an offset.
        part: "coulomb" or "viscous" if only that friction changed, "torque" or "position" for an
            offset, the frame for a payload, "stiffness" for a servo's gain, and otherwise "".
        rivals: other causes that would explain the log about as well.
    """

    kind: Kind
    joint: str | None
    size: float
    sd: float
    unit: str
    part: str
    rivals: tuple[str, ...] = ()

    def __str__(self) -> str:
        margin = BAND_SDS * self.sd
        amount = f"{self.size:+.0%} ± {100 * margin:.0f}"
        if self.unit:
            amount = f"{self.size:+.3g} {self.unit} ± {margin:.2g}"
        doubt = f" (or else {' or '.join(self.rivals)})" if self.rivals else ""
        return f"{_describe(self.kind, self.part, self.joint)} {amount}{doubt}"


@dataclass(frozen=True)
class Comparison:
    """All that one log says about its robot against a model.

    Attributes:
        start: the log's first stamp [s], or None for static poses.
        changes: the most certain first.
        friction, friction_sd: (n,) the share by which each joint's differs, change or not.
        payload, payload_sd: the same for the mass that is held [kg]; None with no robot.
        misfit: (n,) the errors that the changes leave, over those that the model expects.
        cautions: a sentence on each thing that the changes do not cover.
    """

    log: LogNote
    start: float | None
    changes: list[Change]
    friction: Array
    friction_sd: Array
    payload: float | None
    payload_sd: float | None
    misfit: Array
    cautions: tuple[str, ...]

    @classmethod
    @single_threaded
    def of(cls, model: Dynamics | ServoModel, log: Log, frame: str | None = None) -> Self:
        """Return the comparison of a log with a model; see `compare`."""
        check_comparable(model, frame)
        if isinstance(model, ServoModel):
            return cls._of_servos(model, log, frame)
        deviations, log = Deviations.of(model, frame), guard(model.align(log), model)
        found = Explanation.of(deviations, deviations.hypotheses(), _windows_of(model, log))
        friction, friction_sd = _friction_levels(found)
        cautions = tuple(_cautions(found, friction_sd))
        start = None if log.time is None else float(log.time[0])
        (mass, mass_sd), note, changes = _payload_level(found), LogNote.of(log), changes_in(found)
        return cls(
            note, start, changes, friction, friction_sd, mass, mass_sd, found.misfit, cautions
        )

    @classmethod
    def _of_servos(cls, model: ServoModel, log: Log, frame: str | None) -> Self:
        (mean, covariance), changed, misfit = find_deviations(model, log, frame, weigh=False)
        n, sd = model.n_joints, np.sqrt(covariance.diagonal())
        # Friction and gain were found as logarithms.
        mean[: 2 * n], sd[: 2 * n] = np.expm1(mean[: 2 * n]), np.exp(mean[: 2 * n]) * sd[: 2 * n]
        changes = []
        for k in np.flatnonzero(changed[: 3 * n]):
            kind, slides = KINDS[k // n], model.robot is not None and model.robot.prismatic[k % n]
            unit = ("m" if slides else "rad") if kind == "offset" else ""
            part = {"gain": "stiffness", "offset": "position"}.get(kind, "")
            changes.append(Change(kind, model.joint_names[k % n], mean[k], sd[k], unit, part))
        mass, mass_sd = (None, None) if model.robot is None else (float(mean[-4]), float(sd[-4]))
        if changed[-4]:
            changes.append(
                Change("payload", None, mean[-4], sd[-4], "kg", load_frame(model, frame) or "")
            )
        changes.sort(key=lambda change: -abs(change.size) / change.sd)
        names = np.array(model.joint_names)[misfit > _UNEXPLAINED]
        caution = f"No change explains the motion of {listing(names)}; was it touched?"
        cautions = (caution,) if len(names) else ()
        assert log.time is not None
        note, start = LogNote.of(log), float(log.time[0])
        return cls(note, start, changes, mean[:n], sd[:n], mass, mass_sd, misfit, cautions)

    @property
    def score(self) -> float:
        """The most standard deviations of any change, or the misfit if that is unexplained."""
        unexplained = self.misfit[self.misfit > _UNEXPLAINED]
        return float(max([0.0, *unexplained, *(abs(x.size) / x.sd for x in self.changes)]))


def compare(model: Dynamics | ServoModel, log: Log, *, frame: str | None = None) -> list[Change]:
    """Return what has changed on the robot since the model was fitted; empty if nothing has.

    The log may be of any motion. What a healthy robot does from day to day is no change. A payload
    is looked for at `frame`, or else on the last link of each limb. Errors that no change explains
    are logged as a warning.
    """
    comparison = Comparison.of(model, log, frame)
    for caution in comparison.cautions:
        logging.getLogger("motorium").warning("%s: %s", log.name, caution)
    return comparison.changes


def check_comparable(model: Dynamics | ServoModel, frame: str | None) -> None:
    """Raise unless logs can be compared with this model, with any payload at `frame`."""
    if isinstance(model, ServoModel):
        load_frame(model, frame)
        return
    if not isinstance(model, Dynamics):
        raise MotoriumError(f"model is {type(model).__name__}; give one from fit_dynamics")
    model.require_parameters("comparing with a log")
    if not model.fitted and model.online_examples is None:
        raise MotoriumError("the model has learned nothing yet; fit it to a log first")
    if frame is None:
        return
    if model.nominal is None:
        raise MotoriumError(
            f"the model has no robot, so it knows no frame {frame!r}; leave the frame out, or fit "
            "with the robot's file"
        )
    if model.nominal.frame(frame).row == 0:
        raise MotoriumError(f"no joint carries {frame!r}; name the frame that holds the load")


def changes_in(found: Explanation) -> list[Change]:
    """Return the chosen changes joint by joint, the most certain first."""
    model, (mean, covariance), changes = found.deviations.model, found.belief, {}
    # A joint's own change comes later, and replaces the one that it shares with all.
    for one in sorted(found.chosen, key=lambda x: -len(x.joints)):
        others = rivals(found.evidence, found.hypotheses, found.chosen, one)
        doubts = tuple(dict.fromkeys(_name(model, x) for x in others))
        for joint, index in zip(one.joints or (None,), one.reading, strict=True):
            size, sd, unit = mean[index], covariance[index, index] ** 0.5, _unit(model, one, joint)
            if unit not in ("", "rad", "m"):
                sd = np.hypot(sd, model.gains_sd * size)
            name = None if joint is None else model.joint_names[joint]
            change = Change(one.kind, name, float(size), float(sd), unit, one.part, doubts)
            changes[one.kind, joint, one.slot[-1]] = change
    # A load can move with no change of mass, but a joint that is back at zero has not changed.
    kept = [x for x in changes.values() if x.joint is None or abs(x.size) > BAND_SDS * x.sd]
    return sorted(kept, key=lambda x: -abs(x.size) / x.sd)


def _windows_of(model: Dynamics, log: Log) -> Windows:
    windows = cut(log, model.equation.to_motors, 0, 0)
    if windows.moving.sum() < _FEWEST_WINDOWS:
        raise MotoriumError(
            f"{log.name} has less than a second of motion; to compare, record about 15 s in which "
            "every joint moves both ways"
        )
    return windows


def _cautions(found: Explanation, friction_sd: Array) -> Iterator[str]:
    model, misfit = found.deviations.model, found.misfit
    names = np.array(model.joint_names)
    if (wrong := misfit > _UNEXPLAINED).any():
        yield (
            f"Errors at {listing(names[wrong])} stay up to {misfit.max():.0f} times their usual "
            "size, which no change of friction, load, gain or zero explains. Look for contact, a "
            "load that changes within the log, or damage."
        )
    if model.nominal is None and found.chosen:
        yield "The model has no robot, so a payload cannot be named and may pass for these changes."
    if (unseen := friction_sd > _UNSEEN).any():
        yield f"The log says little about the friction of {listing(names[unseen])}."


def _friction_levels(found: Explanation) -> tuple[Array, Array]:
    """Return each joint's share of friction and its s.d., with all joints' left free."""
    each = [x for x in found.hypotheses if (x.kind, x.part, len(x.joints)) == ("friction", "", 1)]
    belief = found.belief_with((*(x for x in found.chosen if x.kind != "friction"), *each))
    mean, covariance = belief.marginal(found.deviations["coulomb"])
    return mean, np.sqrt(covariance.diagonal())


def _payload_level(found: Explanation) -> tuple[float, float] | tuple[None, None]:
    """Return the total mass at all frames and its s.d., with a load at each left free."""
    held = {x.part: x for x in (*found.hypotheses[::-1], *found.chosen) if x.kind == "payload"}
    if not held:
        return None, None
    belief = found.belief_with((*(x for x in found.chosen if x.kind != "payload"), *held.values()))
    mean, covariance = belief.marginal(found.deviations.loads[:, 0])
    variance = covariance.sum() + (found.deviations.model.gains_sd * mean.sum()) ** 2
    return float(mean.sum()), float(variance**0.5)


def _unit(model: Dynamics, hypothesis: Hypothesis, joint: int | None) -> str:
    if joint is None:
        return "kg"
    if hypothesis.kind != "offset":
        return ""
    slides = model.nominal is not None and bool(model.nominal.prismatic[joint])
    return {"torque": ("N m", "N"), "position": ("rad", "m")}[hypothesis.part][slides]


def _name(model: Dynamics, hypothesis: Hypothesis) -> str:
    names = [model.joint_names[joint] for joint in hypothesis.joints]
    where = "every joint's" if len(names) > 1 else "".join(names)
    return _describe(hypothesis.kind, hypothesis.part, where)


def _describe(kind: Kind, part: str, joint: str | None) -> str:
    return f"payload at {part}" if kind == "payload" else f"{joint} {_PARTS.get(part, kind)}"
