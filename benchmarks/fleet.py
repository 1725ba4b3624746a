"""Fleets: `fit`, `recognise` and `weigh` on 40 logs with one worker and with two.

Run `python -m benchmarks.fleet` on an idle machine with two cores or more. Each time is that of the
whole command, start-up included. The logs are CSV files of five minutes at 500 Hz from the
simulated seven-joint arm; a few are recorded, and the rest are further names for those.

By itself, one worker parses a file on every core, so it is also timed with its parser held to one.
It needs 600 MB of temporary space.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import motorium as mt

ROBOT = mt.Robot.bundled_path("arm7")
DT = 0.002
WAYS = {
    "one worker": (1, {}),
    "on one core": (1, {"POLARS_MAX_THREADS": "1"}),
    "two workers": (2, {}),
}
N_RECORDED = 2  # of each kind, as simulating takes longer than the commands do


def recorded(seed: int, duration: float, load_from: float | None = None) -> mt.Log:
    """Return a log in which the arm picks up 1.5 kg at `load_from` [s], or stays empty."""
    robot = mt.Robot.load(ROBOT)
    pick = load_from, lambda plant: plant.attach("tool0", 1.5, (0.02, 0.0, 0.08))
    motion = mt.Sinusoids.random(robot, seed=seed)
    events = [] if load_from is None else [pick]
    return mt.record(mt.Plant(robot, dt=DT), motion, duration, events=events)


def prepare(folder: Path, n_logs: int, duration: float) -> dict[str, list[object]]:
    """Write the logs and models into `folder`, and return the arguments of each command."""
    logs: dict[str, list[Path]] = {}
    for kind, load_from in (("empty", None), ("working", duration / 2)):
        logs[kind] = [folder / f"{kind}{k}.csv" for k in range(n_logs)]
        for k, path in enumerate(logs[kind]):
            if k < N_RECORDED:
                mt.write_log(recorded(k, duration, load_from), path)
            else:
                path.hardlink_to(logs[kind][k % N_RECORDED])
    examples = {"empty": [recorded(10, 60.0)], "loaded": [recorded(11, 60.0, 0.0)]}
    bank = mt.fit_contexts(examples, robot=mt.Robot.load(ROBOT))
    bank.save(folder / "bank.npz")
    bank["empty"].save(folder / "arm.npz")
    (folder / "tables").mkdir()
    return {
        "fit": [*logs["empty"], "--robot", ROBOT, "-o", folder / "fitted.npz"],
        "recognise": [folder / "bank.npz", *logs["working"], "-o", folder / "tables"],
        "weigh": [folder / "arm.npz", *logs["working"], "--frame", "tool0"],
    }


def run(*arguments: object, **variables: str) -> tuple[float, float]:
    """Return a command's wall time, and the processor time of all its processes [s]."""
    command = [sys.executable, "-m", "motorium", *map(str, arguments)]
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    after = os.times()
    used = after.children_user + after.children_system
    return time.perf_counter() - start, used - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=300.0, help="the length of each log")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        commands = prepare(Path(folder), options.logs, options.seconds)
        print(f"{options.logs} logs of {options.seconds:g} s; wall time (processor time) [s]")
        print(f"{'':10}", *(f"{way:>16}" for way in WAYS), "  two over one, and over one core")
        for name, arguments in commands.items():
            # One log is enough to compile the kernels.
            run(name, *(x for x in arguments if not _is_further_log(x)))
            times: dict[str, list[tuple[float, float]]] = {way: [] for way in WAYS}
            for _, (way, (jobs, variables)) in product(range(options.rounds), WAYS.items()):
                times[way].append(run(name, *arguments, "--jobs", jobs, **variables))
            *alone, two = medians = [statistics.median_low(runs) for runs in times.values()]
            cells = (f"{wall:8.1f} ({used:5.1f})" for wall, used in medians)
            print(f"{name:10}", *cells, *(f"  {x[0] / two[0]:.2f}x" for x in alone), flush=True)


def _is_further_log(argument: object) -> bool:
    return str(argument).endswith(".csv") and Path(str(argument)).stem not in ("empty0", "working0")


if __name__ == "__main__":
    main()
