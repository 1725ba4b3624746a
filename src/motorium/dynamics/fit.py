"""Fitting a model to logs.

Logs are read in two passes, each of which treats one log at a time and merges the results. The
first draws a bounded sample, on which everything that needs iteration is settled: the load that
friction sees, ripple, and the size of errors. The second gathers every log's evidence on the
weights. The residual and the error band again come from the sample.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from motorium.core.arrays import as_count
from motorium.core.errors import MotoriumError, listing
from motorium.core.prediction import Prediction
from motorium.core.progress import report_step
from motorium.core.threads import single_threaded
from motorium.dynamics.admission import admit
from motorium.dynamics.estimation import Draft
from motorium.dynamics.learning import Experience
from motorium.dynamics.model import Dynamics
from motorium.dynamics.prior import normalise_coupling
from motorium.dynamics.windows import Windows, cut
from motorium.learn.linear import Gaussian
from motorium.logs.log import Log
from motorium.logs.match import names_of
from motorium.robot.robot import Robot

SAMPLE_WINDOWS = 6000  # four minutes
LEAST_WINDOWS = 25  # one second
LEAST_TRAVEL = 0.02  # rad or m
_ROUNDS = 3


@dataclass(frozen=True)
class Fit:
    """A model, with what is needed to judge it.

    Attributes:
        logs: the logs as fitted, repaired and in the model's order.
        sample: the windows that the model was validated on.
        held_out: (n_windows, N_SAMPLES, n) the torque that a fit without each window's block
            predicts for it.
        prior: the belief about the weights before the logs.
    """

    model: Dynamics
    logs: list[Log]
    sample: Windows
    held_out: Prediction
    prior: Gaussian


def fit_dynamics(
    logs: Iterable[Log] | Log, *, robot: Robot | None = None, seed: int = 0
) -> Dynamics:
    """Return the inverse dynamics learned from logs of one robot under one load.

    With a robot the model is rigid body, drives and as much of a learned residual as helps on
    held-out blocks. Without one, the rigid body's form is learned too; see `dynamics.waves`.
    """
    return identify(logs, robot=robot, seed=seed).model


@single_threaded
def identify(logs: Iterable[Log] | Log, *, robot: Robot | None = None, seed: int = 0) -> Fit:
    """Do as `fit_dynamics`, and keep the held-out predictions."""
    seed = as_count("seed", seed, least=0)
    report_step("Checking the logs")
    logs, robot = admit(logs, robot)
    to_motors = normalise_coupling(logs[0].coupling, logs[0].n_joints)

    def each_log(step: str) -> Iterable[Windows]:
        for index, log in enumerate(logs):
            report_step(f"{step} {log.name}")
            yield cut(log, to_motors, index, seed)

    sample = reduce(_merge_samples, (part.sample(SAMPLE_WINDOWS) for part in each_log("Sampling")))
    require_motion(sample, logs)
    report_step("Fitting bodies and drives")
    draft = Draft.start(robot, to_motors, sample, seed)
    for turn in range(_ROUNDS):
        draft = draft.solve(draft.gather(sample)).reweigh(sample, seek_ripple=turn == 1)
    everything = [sample] if len(sample) < SAMPLE_WINDOWS else each_log("Fitting")
    draft = draft.solve(reduce(operator.add, map(draft.gather, everything))).make_possible()
    report_step("Learning the residual")
    draft, residual = draft.add_residual(sample, seed)
    report_step("Validating on held-out blocks")
    draft, held_out = draft.calibrate(sample)

    names = names_of(logs[0])
    experience = Experience(draft.error_memory, np.zeros((2, len(names))))
    examples = Log(None, *sample.middle, sample.tau, joint_names=names, name="examples")
    model = Dynamics(names, robot, draft.equation, residual, experience, examples)
    return Fit(model, logs, sample, held_out, draft.prior.belief())


def _merge_samples(first: Windows, second: Windows) -> Windows:
    return Windows.join([first, second]).sample(SAMPLE_WINDOWS)


def require_motion(sample: Windows, logs: list[Log]) -> None:
    """Raise unless the windows of these logs hold enough motion to fit."""
    names = listing(log.name for log in logs)
    if len(sample) and np.ptp(sample.q, axis=(0, 1)).max() < LEAST_TRAVEL:
        raise MotoriumError(
            f"no joint moves in {names}, so no dynamics can be fitted; record the robot in motion"
        )
    if len(sample) < LEAST_WINDOWS:
        raise MotoriumError(
            f"too little data in {names}: a fit needs at least a second without gaps, or "
            f"{LEAST_WINDOWS} static poses, and does well with a minute of varied motion"
        )
