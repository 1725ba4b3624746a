"""Where the public robot recordings are, which the project credits but may not redistribute."""

import os
from functools import cache
from pathlib import Path

import motorium as mt

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("MOTORIUM_DATA", ROOT.parent / "shared" / "data"))
LAYOUTS = ROOT / "examples" / "layouts"

UR10E_URDF = DATA / "ur10e_payloads" / "ur10e.urdf"
UR10E_TRAINING = (
    "20_02_05-20sec_8harm",
    "20_02_10-30sec_12harm",
    "20_02_12-40sec_12harm",
    "20_02_12-50sec_12harm",
)
UR10E_TESTS = ("20_02_19_14harm50sec", "20_01_17-ptp_10_points")

# The other arms with one log each: robot file, log and layout.
SINGLE_LOGS = {
    "UR10": ("ros2_bags/ur10_robot.urdf", "ros2_bags/ur10_exciting_trajectory.db3", None),
    "TX40": ("staubli_tx40/tx40_mdh_modified.urdf", "staubli_tx40/pos_read_data.csv", "tx40.toml"),
}


def ur10e_path(name: str) -> Path:
    return UR10E_URDF.with_name(f"ur-{name}.csv")


@cache
def ur10e() -> "mt.Robot":
    return mt.Robot.load(UR10E_URDF)


@cache
def ur10e_log(name: str) -> "mt.Log":
    return mt.read_log(ur10e_path(name), robot=ur10e(), layout=LAYOUTS / "ur10e.toml")


@cache
def ur10e_model(with_robot: bool = True) -> "mt.Dynamics":
    """Return the fit to the four training logs. It is shared, so never train it further."""
    logs = [ur10e_log(name) for name in UR10E_TRAINING]
    return mt.fit_dynamics(logs, robot=ur10e() if with_robot else None)


def split_log(arm: str) -> tuple["mt.Robot", "mt.Log", "mt.Log"]:
    """Return one of `SINGLE_LOGS` as its robot, its first 70% and the rest."""
    urdf, path, layout = SINGLE_LOGS[arm]
    robot = mt.Robot.load(DATA / urdf)
    log = mt.read_log(DATA / path, robot=robot, layout=layout and LAYOUTS / layout)
    return robot, log[: int(0.7 * len(log))], log[int(0.7 * len(log)) :]
