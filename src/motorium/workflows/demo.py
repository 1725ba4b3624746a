"""The demo: record a simulated arm that differs from its file, and identify it."""

import shutil
from pathlib import Path

from motorium.core.files import PathLike
from motorium.core.progress import report_step
from motorium.logs.write import write_log
from motorium.robot.robot import Robot
from motorium.sim.plant import Plant
from motorium.sim.record import record
from motorium.sim.sinusoids import Sinusoids
from motorium.workflows.fitting import fit_files
from motorium.workflows.outcome import Outcome

_N_LOGS = 3
_DURATION = 30.0  # s
_DT = 0.002


def run_demo(folder: PathLike, seed: int = 0) -> Outcome:
    """Leave a robot file, its logs and the fitted model in `folder`, which must exist."""
    folder = Path(folder)
    urdf = Path(shutil.copyfile(Robot.bundled_path("arm7"), folder / "arm7.urdf"))
    robot = Robot.load(urdf)
    plant = Plant(robot, dt=_DT, seed=seed)
    paths = [folder / f"run{k + 1}.csv" for k in range(_N_LOGS)]
    for k, path in enumerate(paths):
        report_step(f"Recording {path} in MuJoCo")
        write_log(record(plant, Sinusoids.random(robot, seed=_N_LOGS * seed + k), _DURATION), path)
    return fit_files(paths, folder / "arm7.npz", robot=urdf, seed=seed)
