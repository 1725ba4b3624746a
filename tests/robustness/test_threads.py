"""Threads that share an object get what they would get in turn."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import motorium as mt
from motorium.core.threads import single_threaded
from tests.robustness.samples import DT, KINDS, made, short_log, train, use
from tests.simulated import robot

N_THREADS = 4
START = np.array([0.1, 0.6, 0.3])


@pytest.fixture(autouse=True)
def _switch_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def together(job):
    """Return `job(k)` from threads that start at the same moment."""
    barrier = threading.Barrier(N_THREADS)
    with ThreadPoolExecutor(N_THREADS) as pool:
        return list(pool.map(lambda k: (barrier.wait(), job(k))[1], range(N_THREADS)))


def assert_as_in_turn(make, job):
    """Each side gets a new object, so that threads also meet in what it prepares on first use."""
    alone, shared = make(), make()
    expected = [job(alone, k) for k in range(N_THREADS)]
    assert_array_equal(together(lambda k: job(shared, k)), expected)


def fresh(kind):
    return type(made(kind)).from_state(made(kind).state())


def room():
    return mt.Scene([mt.Sphere([0.3, 0.3, 0.1 * k], 0.02, name=f"ball{k}") for k in range(9)])


def reach(k):
    return mt.Position("tool0", robot().pose(START + 0.2 * k - [0.9, 0, 0], "tool0")[:3, 3])


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_any_kind_can_be_shared(kind):
    assert_as_in_turn(lambda: fresh(kind), lambda saved, _: [use(saved) for _ in range(2)])


def test_each_thread_can_have_a_stream_and_a_filter_of_one_model():
    def follow(model, k):
        log, stream = short_log()[k::4], model.stream(DT)
        scale = mt.PayloadFilter(model, frame="tool0", dt=DT)
        rows = zip(log.q, log.dq, log.tau, strict=True)
        return [[*stream.predict(q, dq, dq).mean, scale.update(q, dq, x).mass] for q, dq, x in rows]

    assert_as_in_turn(lambda: fresh("dynamics"), follow)


def test_a_robot_and_a_scene_can_be_shared():
    def ask(shared, k):
        (arm, scene), q = shared, short_log().q[k::4]
        ik = mt.IK(arm, [reach(k)], scene=scene)
        path = mt.plan(arm, START, [reach(k).at_end()], duration=2.0, steps=20, scene=scene)
        found = arm.jacobian(q, "tool0"), arm.inverse_dynamics(q, q, q), scene.clearance(arm, q)
        return np.concatenate([*map(np.ravel, found), ik.solve(START).q, path.q.ravel()])

    assert_as_in_turn(lambda: (mt.Robot.bundled("arm3"), room()), ask)


def test_a_scene_that_changes_while_it_is_asked_ends_up_right():
    def change_or_ask(k):
        for turn in range(5):
            if k:
                scene.clearance(robot(), START)
            else:
                scene.add(mt.Sphere([2.0, 2.0, turn], 0.01))

    for _ in range(30):
        scene = room()
        together(change_or_ask)
        for name in list(scene)[:: len(scene.obstacles) - 1]:
            scene[name].pose = robot().pose(START, "tool0")
            assert name in [contact.other for contact in scene.contacts(robot(), START)]


def test_fits_in_threads_agree():
    def fit(log, _):
        return use(mt.fit_dynamics(log, robot=robot()))

    assert_as_in_turn(lambda: short_log()[:300], fit)


def test_linear_algebra_stays_on_one_thread_until_the_last_caller_leaves():
    def threads():
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    came, joined = threading.Event(), threading.Event()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        before = threads()
        first = pool.submit(single_threaded(lambda: (came.set(), joined.wait())))
        came.wait()
        assert single_threaded(lambda: (joined.set(), first.result(), threads()))()[-1] == {1}
        assert threads() == before


@pytest.mark.parametrize("kind", ["dynamics", "lwpr"])
def test_learning_from_several_threads_by_mistake_leaves_a_usable_model(kind):
    model = fresh(kind)
    together(lambda _: (train(model), use(model)))
    assert np.isfinite(use(model)).all()


def test_one_solver_in_several_threads_by_mistake_does_not_crash():
    ik = mt.IK(robot(), [hand := reach(0), mt.Posture(START, 1.0)], scene=room())
    expected = ik.solve(START).q

    def misuse(k):
        for q in short_log().q[k::10]:
            with suppress(mt.MotoriumError):
                hand.target = robot().pose(q, "tool0")[:3, 3]
                ik.solve(ik.step(-q, DT))

    together(misuse)
    hand.target = reach(0).target
    assert_array_equal(ik.solve(START).q, expected)
