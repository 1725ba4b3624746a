"""The verdict on a fit, from its held-out errors and from what was found in its logs."""

from collections.abc import Iterator, Sequence

import numpy as np

from motorium.core import Array, listing
from motorium.dynamics import Dynamics, Verdict
from motorium.identify.windows import Windows
from motorium.logs import LogNote, describe

# Held-out error as a share of the torque's variation, both RMS.
_FAILING_ERROR = 0.7
_DOUBTFUL_ERROR = 0.35
_NOTICEABLE = 0.02  # of the largest joint's RMS torque: a smaller error is no reason for doubt
_FROZEN_ERROR = 0.2
_OTHER_WEIGHT = 1.8  # times the torque of gravity in the file, or as many times less
_BLOCK = 25  # windows, about a second
_UNUSUAL = 5.0  # times the median error of a block
_UNUSUAL_SHARE = 0.05  # of the blocks
_DOUBTFUL_CODES = ("past-limits", "other-load", "likely-load-change", "still-joints")


def judge(model: Dynamics, sample: Windows, held_out: Array, logs: Sequence[LogNote]) -> Verdict:
    """Return the verdict, given the torque (n_windows, n) predicted without each one's block."""
    names, gains_sd, errors = model.joint_names, model.gains_sd, sample.tau - held_out
    failures = [*_changed_loads(logs), *_frozen_joints(names, sample, errors)]
    doubts = [*_doubtful_findings(logs), *_elastic_joints(model), *_unusual_blocks(sample, errors)]
    doubts += _other_weight(model, sample)
    share = _rms(_rms(errors)) / (_rms(sample.tau.std(axis=0)) + 1e-300)
    if share > _DOUBTFUL_ERROR and _learned_its_motion(model):
        doubts.append(
            f"The learner knows only the motion that it saw: on blocks that were held out, its "
            f"error is {share:.0%} of the torque's variation. For other motions, record those too. "
            "It would learn wrong torques as readily, so check it on a second log of this motion."
        )
    elif share > _DOUBTFUL_ERROR:
        (failures if share > _FAILING_ERROR else doubts).append(
            f"The held-out error is {share:.0%} of the torque's variation, and largest on "
            f"{names[_rms(errors).argmax()]}. Check that effort is the joints' torque and that "
            "nothing touched the robot, or record longer and more varied motion."
        )
    else:
        doubts += _unexplained_joints(names, sample, errors)
    if gains_sd:
        doubts.append(
            f"The gains are estimates, so every mass and torque may be off by {gains_sd:.0%}. "
            "Take them from a data sheet, or from calibrate_gains and a known load."
        )
    return Verdict("fail" if failures else "doubtful" if doubts else "pass", (*failures, *doubts))


def _learned_its_motion(model: Dynamics) -> bool:
    """Return whether the model is a learner that predicts its own examples well."""
    if model.ensemble is None or (tau := model.examples.tau) is None:
        return False
    errors = model.predict(model.examples).mean - tau
    return bool(_rms(_rms(errors)) < _DOUBTFUL_ERROR * _rms(tau.std(axis=0)))


def _changed_loads(logs: Sequence[LogNote]) -> Iterator[str]:
    for log in logs:
        for found in log.findings:
            if found.code == "load-change":
                yield (
                    f"{log.name}: {found.message} One model holds one load: cut the log there, or "
                    "tell the loads apart with separate."
                )


def _doubtful_findings(logs: Sequence[LogNote]) -> Iterator[str]:
    for log in logs:
        for found in log.findings:
            about_effort = found.code.startswith("effort-") or "gains" in found.message
            if found.code in _DOUBTFUL_CODES or (about_effort and found.severity == "note"):
                yield f"{log.name}: {describe(found)}"


def _elastic_joints(model: Dynamics) -> Iterator[str]:
    if model.compliance is not None and model.nominal is not None:
        joints = zip(model.joint_names, model.compliance, model.nominal.prismatic, strict=True)
        stiffnesses = listing(
            f"{name} (about {float(f'{1 / x:.2g}'):g} {'N/m' if slides else 'N m/rad'})"
            for name, x, slides in joints
            if x
        )
        yield (
            f"Some joints are elastic: {stiffnesses}. The model is rigid, so the intervals of its "
            "parameters and of payloads are widened by what that biases."
        )


def _other_weight(model: Dynamics, sample: Windows) -> Iterator[str]:
    """Yield a reason if the links weigh far more or less than the robot's file says."""
    if model.nominal is None or model.robot is None or model.ensemble is not None or model.gains_sd:
        return
    q = sample.middle[0][::_BLOCK]
    stated, found = (
        _rms(_rms(robot.inverse_dynamics(q, 0 * q, 0 * q)))
        for robot in (model.nominal, model.robot)
    )
    if found > _NOTICEABLE * sample.torque_scale.max() and not (
        stated / _OTHER_WEIGHT < found < stated * _OTHER_WEIGHT
    ):
        yield (
            f"Gravity needs {found:.3g} N m, and by the robot's file {stated:.3g}. Check that the "
            "file is this robot's: with another's lengths, payloads are weighed wrongly."
        )


def _noticeable(sample: Windows, errors: Array) -> np.ndarray:
    return _rms(errors) > _NOTICEABLE * sample.torque_scale.max()


def _frozen_joints(names: Sequence[str], sample: Windows, errors: Array) -> Iterator[str]:
    """Yield a reason if a joint's position never changes at all, yet its torque is unexplained."""
    frozen = (np.ptp(sample.q, axis=(0, 1)) == 0) & _noticeable(sample, errors)
    if (frozen := frozen & (_rms(errors) > _FROZEN_ERROR * sample.tau.std(axis=0))).any():
        yield (
            f"The position of {listing(np.array(names)[frozen])} never changes, yet its effort is "
            "not that of a joint at rest. Its position sensor seems to have failed."
        )


def _unexplained_joints(names: Sequence[str], sample: Windows, errors: Array) -> Iterator[str]:
    poor = _noticeable(sample, errors) & (_rms(errors) > _FAILING_ERROR * sample.tau.std(axis=0))
    if poor.any():
        yield (
            f"The model explains little of the effort on {listing(np.array(names)[poor])}. Check "
            "whether its sensor has failed."
        )


def _unusual_blocks(sample: Windows, errors: Array) -> Iterator[str]:
    if not (count := len(errors) // _BLOCK):
        return
    blocks = _rms(errors[: count * _BLOCK].reshape(count, -1).T)
    unusual = blocks > max(_UNUSUAL * np.median(blocks), _NOTICEABLE * sample.torque_scale.max())
    if unusual.mean() > _UNUSUAL_SHARE:
        yield (
            f"In {unusual.mean():.0%} of the motion the error is over {_UNUSUAL:g} times the usual "
            "one, as if something touched the robot or its load changed."
        )


def _rms(values: Array) -> Array:
    return np.sqrt(np.mean(values**2, axis=0))
