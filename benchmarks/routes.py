"""The time to a first route and to a whole plan on MotionBenchMaker, beside another checkout's.

    git worktree add ../earlier COMMIT
    python -m benchmarks.routes [--beside ../earlier] [--seed 1]

Each checkout runs in a process of its own, and they take turns at the problems. A route is
shortened and proved free. `python -m benchmarks.mbm` rechecks the routes with coal. The plans have
no limit on jerk, as version 0.1.0 knows none.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import motorium as mt
from benchmarks import mbm
from motorium.motion.collision.connect import connect

TURN = 50  # problems


def serve(seed):
    """For each index that is read, time a turn of problems from there, after one to warm up."""
    robot, problems = mbm.panda(), mbm.problems()

    def row(problem):
        scene, began = problem.scene(), time.thread_time()
        collider, packed = scene.collider(robot), time.thread_time()
        route = connect(collider, problem.start, problem.goal, seed=seed).waypoints
        ended, length = time.thread_time(), np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
        task, scene = mt.Posture(problem.goal, 1e-4).at_end(), problem.scene()
        asked = time.thread_time()
        path = mt.plan(robot, problem.start, [task], scene=scene)
        return ended - packed, ended - began, length, time.thread_time() - asked, path.duration

    for first in map(int, sys.stdin):
        row(problems[first - 1])
        print(json.dumps(list(map(row, problems[first : first + TURN]))), flush=True)


def start(checkout, seed):
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (checkout / "src", checkout)))}
    command = sys.executable, "-P", __file__, "--serve", f"--seed={seed}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | paths, **pipes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.seed)
        return
    checkouts = {"this": Path(__file__).parents[1], "other": options.beside}
    workers = {name: start(x.resolve(), options.seed) for name, x in checkouts.items() if x}
    rows = {name: [] for name in workers}
    for first in range(0, len(mbm.problems()), TURN):
        for name, worker in workers.items():
            print(first, file=worker.stdin, flush=True)
            rows[name] += json.loads(worker.stdout.readline())
    for name, worker in workers.items():
        worker.communicate()
        alone, with_scene, lengths, planned, durations = np.transpose(rows[name])
        print(
            f"{name} checkout: {(lengths > 0).sum()} of {len(lengths)} solved; median "
            f"{1e3 * np.median(alone):.3f} ms, 95th percentile {1e3 * np.quantile(alone, 0.95):.2f}"
            f" ms; with packing the scene {1e3 * np.median(with_scene):.3f} ms; median length "
            f"{np.median(lengths):.2f} rad; the whole plan {1e3 * np.median(planned):.2f} ms, for "
            f"a motion of {np.median(durations):.2f} s"
        )
    if options.beside:
        ratios = np.median(rows["other"], axis=0) / np.median(rows["this"], axis=0)
        print(
            f"{ratios[0]:.2f} times as quick, {ratios[1]:.2f} with packing the scene, and "
            f"{ratios[3]:.2f} for the whole plan"
        )


if __name__ == "__main__":
    main()
