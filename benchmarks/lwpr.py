"""Measure LWPR's accuracy, streaming and speed: `python -m benchmarks.lwpr [SECTION...]`.

The authors' C library (ipab-slmc/lwpr) is measured beside it if `import lwpr` works.
"""

import copy
import sys
import time

import numpy as np

from benchmarks import lwpr_problems as problems
from benchmarks.lwpr_problems import RATE, SARCOS, nmse
from benchmarks.recordings import UR10E_URDF
from benchmarks.timing import race
from motorium.learn.lwpr import LWPR

try:
    import lwpr as c_library
except ImportError:
    c_library = None

SEEDS = range(5)


def c_for_sarcos(problem):
    """Return the C library after ten passes with its best known settings for this arm."""
    n_in, n_out = problem.x.shape[1], problem.y.shape[1]
    model = c_library.LWPR(n_in, n_out)
    model.norm_in, model.norm_out = problem.x.std(axis=0), problem.y.std(axis=0)
    model.init_D = 0.3 * np.eye(n_in)
    model.diag_only, model.update_D, model.add_threshold = True, False, 0.99
    return c_train(model, problem, passes=10)


def c_for_cross(problem):
    """Return the C library after one pass with the settings of its own example for the cross."""
    n_in = problem.x.shape[1]
    model = c_library.LWPR(n_in, 1)
    model.init_D, model.init_alpha = 50.0 * np.eye(n_in), np.full((n_in, n_in), 250.0)
    return c_train(model, problem, passes=1)


def c_train(model, problem, passes):
    rng = np.random.default_rng(0)
    for _ in range(passes):
        for row in rng.permutation(len(problem.x)):
            model.update(problem.x[row], problem.y[row])
    return model


def accuracy():
    print("nMSE, mean (worst) of five seeds; coverage is of the 95% band")
    cases = [(f"cross {n}-D", problems.cross(n), c_for_cross) for n in (2, 10, 20)]
    if SARCOS.exists():
        cases += [(f"SARCOS {s}", problems.sarcos(s), c_for_sarcos) for s in ("block", "tail")]
    for name, problem, peer in cases:
        line = f"  {name:13}"
        for local_model in ("ridge", "pls"):
            fits = [LWPR(seed=s, local_model=local_model).fit(problem.x, problem.y) for s in SEEDS]
            errors = [problem.error(fit) for fit in fits]
            line += f" {local_model} {np.mean(errors):.4f} ({max(errors):.4f})"
            if local_model == "ridge" and name.startswith("SARCOS"):
                line += f", coverage {np.mean([problem.coverage(fit) for fit in fits]):.1%};"
        errors = [problem.error(problems.streamed_shuffled(problem, seed)) for seed in SEEDS]
        line += f"  update alone {np.mean(errors):.4f} ({max(errors):.4f})"
        if c_library:
            model = peer(problem)
            predicted = np.array([model.predict(x) for x in problem.x_test])
            line += f"  C {nmse(predicted, problem.y_test):.4f}"
        print(line)


def stream():
    print("Four motions in order from empty: median (worst) of five seeds")
    cases = {f"{n} joints": [problems.arm_tasks(n, seed) for seed in SEEDS] for n in (1, 2, 3, 7)}
    if UR10E_URDF.exists():
        cases["UR10e as recorded"] = [problems.ur10e_tasks()] * len(SEEDS)
        cases[f"UR10e at {RATE} Hz"] = [problems.ur10e_tasks(RATE)] * len(SEEDS)
    for name, streams in cases.items():
        ratios = list(map(problems.ordered_ratios, streams, SEEDS))
        median, worst = np.median(ratios, axis=0), np.max(ratios, axis=0)
        print(
            f"  {name:18} nMSE / shuffled fit's {median[0]:.2f} ({worst[0]:.2f}),"
            f" earlier motions after / before {median[1]:.2f} ({worst[1]:.2f})"
        )


def speed():
    if not SARCOS.exists():
        return
    problem = problems.sarcos("block")
    rows = list(zip(problem.x, problem.y, strict=True))[::3]
    models = {"motorium": LWPR().fit(problem.x, problem.y)}
    if c_library:
        models["C"] = c_for_sarcos(problem)
    print(f"One SARCOS sample from Python, {models['motorium'].n_fields} fields")
    jobs = {
        "predict": lambda model: lambda: [model.predict(x) for x, _ in rows],
        "update": lambda model: lambda: [model.update(x, y) for x, y in rows],
    }
    for name, job in jobs.items():
        seconds = race({who: job(model) for who, model in models.items()})
        line = "".join(f" {who} {1e6 * s / len(rows):.2f} us" for who, s in seconds.items())
        ratio = f", {seconds['C'] / seconds['motorium']:.0f}x" if c_library else ""
        print(f"  {name:8}{line}{ratio}")


def latency():
    """Time each update of a stream three times and keep its least, which leaves out the system."""
    tasks = [problems.arm_task(7, task) for task in range(12)]
    x, y = np.vstack([task.x for task in tasks]), np.vstack([task.y for task in tasks])
    empty, micros = LWPR().prepare(21, 7), np.empty((3, len(x)))
    for repeat in micros:
        learner = copy.deepcopy(empty)
        for i, (inputs, target) in enumerate(zip(x, y, strict=True)):
            start = time.perf_counter_ns()
            learner.update(inputs, target)
            repeat[i] = (time.perf_counter_ns() - start) / 1e3
    print(f"{len(x)} seven-joint updates from empty, ending with {learner.n_fields} fields")
    for name, times in (("one run", micros[0]), ("least of 3", micros.min(axis=0))):
        median, high, most = np.percentile(times, [50, 99.9, 100])
        print(f"  {name:10} median {median:.1f} us, 99.9% {high:.1f} us, maximum {most:.1f} us")


def batch():
    print("Rows of an arm's motion")
    for n_joints, n_rows in ((1, 10_000), (7, 10_000), (7, 100_000)):
        tasks = [problems.arm_motion(n_joints, task, n_rows / 4 / RATE) for task in range(4)]
        x = np.vstack(tasks)
        y = problems.arm_torque(x)
        learner = LWPR().fit(x, y)
        jobs = {
            "fit": lambda x=x, y=y: LWPR().fit(x, y),
            "predict": lambda x=x, f=learner: f.predict(x),
        }
        line = ", ".join(f"{name} {1e3 * s:.0f} ms" for name, s in race(jobs, rounds=3).items())
        print(f"  {n_rows} rows of {3 * n_joints} inputs: {line}")


if __name__ == "__main__":
    for section in (accuracy, stream, speed, latency, batch):
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
