"""Planning beside Crocoddyl and KOMO, on MotionBenchMaker, when replanning, and at scale.

    python -m benchmarks.plan --robots DIR [--python PYTHON ...] [--every N] [--recheck]

The first two arguments are those of `benchmarks.ik`. Crocoddyl 3.2.1 needs pin 4.0.0, and KOMO is
the package `robotic`. Times are of the processor, on one thread. Every answer's cost is worked out
here, along the smoothest motion from rest to rest through its postures. `--recheck` has coal check
each plan among obstacles at postures 0.001 rad apart, which takes some minutes.

Beside Crocoddyl and KOMO, self-collision and effort limits are off, as they are for those. On
MotionBenchMaker only effort limits are, which its other planners do not check.
"""

import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import motorium as mt
from benchmarks import mbm, plan_solvers
from benchmarks.ik import ARMS, prepare
from benchmarks.peers import command_line, find_solvers
from benchmarks.plan_solvers import DT, DURATION, SIGMA, STEPS

N_REACHES, N_CARRIES, NUDGE = 20, 10, 0.02
CARRY_START, CARRY_GOAL = np.array([(-1, 0.8, 0, 1.2, 0, 0.5, 0), (1, 1, 0.3, 0.7, 0.2, 0.3, 0.5)])
PROBLEMS_PER_TURN = 10  # of MotionBenchMaker, between two of Crocoddyl's reaches


def timed(call, repeats=1):
    """Return the least processor time [s] of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        began, result = time.thread_time(), call()
        seconds.append(time.thread_time() - began)
    return min(seconds), result


def chain_of(robot):
    """Describe the links for a peer that reads no URDF. Each joint turns about its z axis."""
    return [
        {
            "name": link.name,
            "parent": link.parent,
            "position": link.origin[:3, 3],
            "quaternion": np.roll(Rotation.from_matrix(link.origin[:3, :3]).as_quat(), 1),
            "hinge": link.joint is not None,
        }
        for link in robot.links
    ]


def reaches(robot, job):
    """Return seeded motions about the middle of the range, as the poses at each step."""
    s = np.linspace(0, 1, STEPS + 1)[:, None]
    moves = np.random.default_rng(0).uniform(-0.8, 0.8, (N_REACHES, robot.nq))
    return [robot.pose(job["home"] + x * s * s * (3 - 2 * s), *job["frames"]) for x in moves]


def cost(robot, job, q, poses):
    spline = CubicSpline(DT * np.arange(STEPS + 1), q, bc_type="clamped")
    a = spline(spline.x, 2)
    effort = DT * np.sum(a[:-1] ** 2 + a[:-1] * a[1:] + a[1:] ** 2) / 3
    actual = robot.pose(q[-len(poses) :], *job["frames"])
    turns = Rotation.from_matrix(actual[:, :3, :3].swapaxes(-1, -2) @ poses[:, :3, :3]).magnitude()
    missed = np.sum((actual - poses)[:, :3, 3] ** 2) + turns @ turns
    return (effort + missed / SIGMA**2) / 2


def race_peers(title, solvers, robot, job, references):
    seconds, costs = ({name: [] for name in solvers} for _ in range(2))
    for poses in references:
        for name, solver in solvers.items():
            taken, q = solver.ask(start=job["home"], poses=poses)
            seconds[name].append(taken)
            costs[name].append(cost(robot, job, np.array(q), poses))
    for name in solvers:
        ratios = np.divide(costs["motorium"], costs[name])
        print(
            f"{title:12}{name:10}{1e3 * np.median(seconds[name]):7.2f} ms"
            f"{np.median(np.divide(seconds[name], seconds['motorium'])):7.1f}x   our cost over "
            f"theirs: median {np.median(ratios):.4f}, at most {ratios.max():.4f}",
            flush=True,
        )


def goal_of(problem, kind):
    if kind == "joint":
        return mt.Posture(problem.goal, sigma=1e-4)
    return mt.Pose(mbm.GOAL_FRAME, problem.goal_pose)


def is_free(problem, path):
    """Return whether coal finds the motion free at postures at most 0.001 rad apart."""
    count = int(1.1 * np.linalg.norm(path.dq, axis=1).max() * path.duration / 0.001) + 2
    q = path(np.linspace(path.time[0], path.time[-1], count)).q
    return not any(map(mbm.Checker(problem).collides, q))


def motion_bench_maker(kind, problems, yardstick, recheck):
    robot, seconds, paths, reach = mbm.panda(), [], [], []
    for k, problem in enumerate([*problems[::5], *problems]):  # The first load the kernels.
        task, scene = goal_of(problem, kind).at_end(), problem.scene()
        taken, path = timed(
            partial(mt.plan, robot, problem.start, [task], scene=scene, torque_limits=False)
        )
        seconds.append(taken)
        paths.append(path)
        if yardstick and k % PROBLEMS_PER_TURN == 0:
            reach.append(yardstick(k // PROBLEMS_PER_TURN))
    seconds, paths = seconds[-len(problems) :], paths[-len(problems) :]
    solved = [(x, path) for x, path in zip(problems, paths, strict=True) if path.converged]
    median, slow = np.percentile(seconds, (50, 95))
    print(
        f"MotionBenchMaker, {kind} goals: {len(solved)} of {len(problems)} solved, median length "
        f"{np.median([path.length for _, path in solved]):.2f} rad, median {1e3 * median:.2f} ms, "
        f"95th percentile {1e3 * slow:.2f} ms, at most {1e3 * max(seconds):.0f} ms"
    )
    if reach:
        unit = np.median(reach)
        print(f"  {median / unit:.2f} and {slow / unit:.2f} of Crocoddyl's reach")
    if recheck:
        print(f"  {sum(is_free(*pair) for pair in solved)} free by coal at 0.001 rad", flush=True)


def replanning(problems, what):
    """Time `replan` from the start, and `plan`, after a change that leaves the problem solvable."""
    robot, random, pairs, lost = mbm.panda(), np.random.default_rng(0), [], 0
    for problem in problems:
        hand, scene = goal_of(problem, "pose"), problem.scene() if "scene" in what else None
        afresh = partial(mt.plan, robot, problem.start, [hand.at_end()], scene=scene)
        path, shift = afresh(), np.zeros((4, 4))
        shift[:3, 3] = NUDGE * Rotation.random(rng=random).apply([1, 0, 0])
        if what.startswith("goal"):
            hand.target = hand.target + shift
        else:  # The one that the path comes nearest is the one that matters.
            near = [
                x for q in path.q[::5] for x in scene.contacts(robot, q, 0.2) if x.other in scene
            ]
            shape = scene[min(near, key=lambda x: x.distance).other]
            shape.pose = shape.pose + shift
        fresh, result = timed(afresh, 2)
        if result.converged:
            again, result = timed(path.replan, 2)
            pairs.append((fresh, again))
            lost += not result.converged
    fresh, again = np.transpose(pairs)
    print(
        f"Replan, {what}: {1e3 * np.median(again):.2f} ms against {1e3 * np.median(fresh):.2f}, "
        f"median ratio {np.median(fresh / again):.1f}x; {lost} of {len(pairs)} failed"
    )


def carrying_arm():
    """Return arm7, and the options of a plan: a fitted model, a weighed load and a potential."""
    robot, random = mt.Robot.bundled("arm7"), np.random.default_rng(0)

    def recorded(arm, seed, seconds):
        return mt.record(mt.Plant(arm, dt=0.002), mt.Sinusoids.random(arm, seed=seed), seconds)

    model = mt.fit_dynamics([recorded(robot, seed, 20.0) for seed in range(2)], robot=robot)
    load = mt.weigh(model, recorded(robot.with_payload("tool0", 2.0), 2, 8.0), frame="tool0")
    stamps, well = np.linspace(0, 2, 41), (CARRY_START + CARRY_GOAL) / 2
    ways = (well + np.outer(np.exp(-2 * stamps), x) for x in random.uniform(-1, 1, (60, robot.nq)))
    potential = mt.learn_potential([mt.Log.from_arrays(time=stamps, q=q) for q in ways])
    return robot, {"model": model, "payload": load, "potential": potential}


def carry(robot, options, duration, seed):
    """Replan at 100 Hz past a wandering ball; return the times [s], the jumps and the delay [s]."""
    random, ahead = np.random.default_rng(seed), np.linspace(0, 3, 7)
    goal = CARRY_GOAL + random.normal(0, 0.15, robot.nq)
    crossing, when = robot.pose((CARRY_START + goal) / 2, "tool0")[:3, 3], (duration or 1.2) / 2
    velocity, phases = random.normal(0, (0.1, 0.06, 0.2)), random.uniform(0, 6, 3)
    ball = mt.Sphere(crossing, 0.07)

    def forecast(now):
        place = crossing + (now - when) * velocity + 0.03 * np.sin(2 * now + phases)
        heading = velocity + 0.06 * np.cos(2 * now + phases) + random.normal(0, 0.003, 3)
        return ball.follow(now + ahead, place + np.outer(ahead, heading), 0.003 + 0.015 * ahead)

    def replan(path, now):
        forecast(now)
        return path.replan(time=now)

    task, scene = mt.Pose("tool0", robot.pose(goal, "tool0")).at_end(), mt.Scene([forecast(0.0)])
    path = mt.plan(robot, CARRY_START, [task], duration=duration, scene=scene, **options)
    end, seconds, jumps = path.time[-1], [], []
    while path.converged and (now := 0.01 * (len(seconds) + 1)) < path.time[-1]:
        before, (taken, path) = path(now), timed(partial(replan, path, now))
        seconds.append(taken)
        jumps.append(np.abs(np.subtract(path(now)[:2], before[:2])).max())
    return seconds, jumps, path.time[-1] - end if path.converged else np.nan


def control_loop():
    robot, options = carrying_arm()
    carry(robot, options, None, N_CARRIES)  # This loads the kernels.
    for duration in (None, 2.5):
        runs = [carry(robot, options, duration, seed) for seed in range(N_CARRIES)]
        seconds, jumps, delays = (np.hstack(part) for part in zip(*runs, strict=True))
        median, slow, slowest = 1e3 * np.percentile(seconds, (50, 99, 100))
        print(
            f"Replan at 100 Hz, duration={duration}: median {median:.2f} ms, 99th percentile "
            f"{slow:.2f}, at most {slowest:.2f}; jumps of {jumps.max():.0e} at most; ends at most "
            f"{np.nanmax(delays):.2f} s late; {np.isnan(delays).sum()} of {N_CARRIES} failed"
        )


def scaling(robot, job, poses):
    hand = mt.Pose(*job["frames"], poses[-1], SIGMA)
    for title, task in {"reach": hand.at_end(), "a task at every step": hand.follow(poses)}.items():
        figures = []
        for steps in (100, 1000):
            options = {"duration": DURATION, "steps": steps, **plan_solvers.UNCHECKED}
            call = partial(mt.plan, robot, job["home"], [task], **options)
            seconds = timed(call, 9)[0]
            tracemalloc.start()
            call()
            figures.append((seconds, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        slower, larger = np.divide(*figures[::-1])
        print(f"1,000 steps over 100, {title}: {slower:.1f}x the time, {larger:.1f}x the memory")


def main():
    parser = command_line(__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth problem")
    parser.add_argument("--recheck", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        robot, job = prepare(*ARMS["Panda"], arguments.robots, folder)
        solvers, references = (
            find_solvers(plan_solvers, arguments.python, stack),
            reaches(robot, job),
        )
        for solver in solvers.values():
            solver.ask(job=job | {"chain": chain_of(robot)})
        race_peers("Reach", solvers, robot, job, [poses[-1:] for poses in references])
        race_peers("Every step", solvers, robot, job, references)

        def crocoddyl(k):
            return solvers["crocoddyl"].ask(
                start=job["home"], poses=references[k % N_REACHES][-1:]
            )[0]

        problems = mbm.problems()[:: arguments.every]
        for kind in ("joint", "pose"):
            motion_bench_maker(
                kind, problems, "crocoddyl" in solvers and crocoddyl, arguments.recheck
            )
        for what in ("goal", "goal in a scene", "obstacle in a scene"):
            replanning(problems[:: max(7 // arguments.every, 1)], what)
        control_loop()
        scaling(robot, job, references[0])


if __name__ == "__main__":
    main()
