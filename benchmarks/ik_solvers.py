"""One IK library behind a common face, run by `benchmarks.ik` in that library's own interpreter.

It reads one request per line of standard input and answers each with a line of JSON. Every
library gets the same weights and limits, and targets that are already of its own type.
"""

import json
import logging
import sys
import time

import numpy as np

SIGMA, DT = 1e-4, 0.01
METRES, RADIANS = 1e-4, 1e-3
# For a peer's full solve: steps from each start, and the regularisation against a weight of 1.
STEPS_PER_START, MOST_STARTS, REGULARISATION = 30, 200, 1e-3


class Motorium:
    def __init__(self, job):
        import motorium as mt

        robot = mt.Robot.load(job["urdf"], joints=job["joints"], floating_base=job["floating"])
        self.base = [0, 0, 0, 1, 0, 0, 0] * job["floating"]
        sigma = SIGMA if job["tracking"] else (METRES, RADIANS)
        self.tasks = [mt.Pose(frame, np.eye(4), sigma) for frame in job["frames"]]
        self.ik = mt.IK(robot, self.tasks + [mt.Posture(job["home"])] * job["tracking"])

    def native(self, pose):
        return pose

    def place(self, joints):
        self.q = np.concatenate([self.base, joints])

    def step(self, targets):
        for task, target in zip(self.tasks, targets):  # noqa: B905
            task.target = target
        self.q = self.ik.step(self.q, DT)

    def solve(self, target, starts):
        self.tasks[0].target = target
        return self.ik.solve(starts[0]).q

    def posture(self):
        return self.q


class Peer:
    """The peers only take steps, so a full solve is the loop that their users write."""

    def solve(self, target, starts):
        for start in starts:
            self.place(start)
            for _ in range(STEPS_PER_START):
                self.step([target])
                if self.arrived():
                    return self.posture()
        return self.posture()


class Mink(Peer):
    def __init__(self, job):
        import mink
        import mujoco

        spec = mujoco.MjSpec.from_file(job["urdf"])
        spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
        spec.compiler.boundmass = spec.compiler.boundinertia = 1e-9
        if job["floating"]:
            spec.worldbody.first_body().add_freejoint()
        model = spec.compile()
        self.mink, self.state, self.base = mink, mink.Configuration(model), 7 * job["floating"]
        self.order = [model.joint(name).qposadr[0] for name in job["joints"]]
        self.frames = [mink.FrameTask(frame, "body", 1.0, 1.0) for frame in job["frames"]]
        self.tasks, self.limits = list(self.frames), [mink.ConfigurationLimit(model)]
        self.damping = SIGMA**2 if job["tracking"] else REGULARISATION
        if job["tracking"]:
            self.place(job["home"])
            self.tasks.append(mink.PostureTask(model, SIGMA))
            self.tasks[-1].set_target_from_configuration(self.state)
            speeds = dict(zip(job["joints"], job["velocity"], strict=True))
            self.limits.append(mink.VelocityLimit(model, speeds))

    def native(self, pose):
        return self.mink.SE3.from_matrix(pose)

    def place(self, joints):
        q = np.zeros(self.base + len(joints))
        q[3 : self.base][:1], q[self.order] = 1.0, joints
        self.state.update(q)

    def step(self, targets):
        for task, target in zip(self.frames, targets):  # noqa: B905
            task.set_target(target)
        dq = self.mink.solve_ik(
            self.state, self.tasks, DT, "daqp", self.damping, False, self.limits
        )
        self.state.integrate_inplace(dq, DT)

    def arrived(self):
        error = self.frames[0].compute_error(self.state)
        return error[:3] @ error[:3] < METRES**2 and error[3:] @ error[3:] < RADIANS**2

    def posture(self):
        q = self.state.q
        return q[[*range(self.base), *self.order]]


class Pink(Mink):
    def __init__(self, job):
        import pink
        import pinocchio as pin

        model = pin.buildModelFromUrdf(job["urdf"], *[pin.JointModelFreeFlyer()] * job["floating"])
        self.pink, self.pin, self.base = pink, pin, [0, 1, 2, 6, 3, 4, 5] * job["floating"]
        self.state = pink.Configuration(model, model.createData(), pin.neutral(model))
        self.order = [model.joints[model.getJointId(name)].idx_q for name in job["joints"]]
        self.frames = [pink.FrameTask(frame, 1.0, 1.0) for frame in job["frames"]]
        self.tasks, self.limits = list(self.frames), [pink.limits.ConfigurationLimit(model)]
        self.damping = SIGMA**2 if job["tracking"] else REGULARISATION
        if job["tracking"]:
            self.place(job["home"])
            self.tasks.append(pink.PostureTask(SIGMA))
            self.tasks[-1].set_target_from_configuration(self.state)
            self.limits = None  # its default: position and velocity

    def native(self, pose):
        return self.pin.SE3(pose)

    def place(self, joints):
        q = self.pin.neutral(self.state.model)
        q[self.order] = joints
        self.state.update(q)

    def step(self, targets):
        for task, target in zip(self.frames, targets):  # noqa: B905
            task.set_target(target)
        dq = self.pink.solve_ik(
            self.state, self.tasks, DT, "daqp", self.damping, self.limits, safety_break=False
        )
        self.state.integrate_inplace(dq, DT)

    def posture(self):
        return self.state.q[self.base + self.order]


class Placo(Peer):
    def __init__(self, job):
        import placo

        self.robot = placo.RobotWrapper(job["urdf"], placo.Flags.ignore_collisions)
        self.solver, self.base = placo.KinematicsSolver(self.robot), [0, 1, 2, 6, 3, 4, 5]
        self.order = [self.robot.get_joint_offset(name) for name in job["joints"]]
        self.frames = [self.solver.add_frame_task(frame, np.eye(4)) for frame in job["frames"]]
        self.solver.mask_fbase(not job["floating"])
        self.solver.enable_joint_limits(True)
        self.solver.enable_velocity_limits(job["tracking"])
        self.solver.dt, self.base, self.weight = DT, self.base * job["floating"], 1.0
        if job["tracking"]:
            self.weight, posture = SIGMA**-2, self.solver.add_joints_task()
            posture.set_joints(dict(zip(job["joints"], job["home"], strict=True)))
            posture.configure("posture", "soft", 1.0)
        for task in self.frames:
            task.configure("pose", "soft", self.weight, self.weight)
        self.solver.add_regularization_task(1.0 if job["tracking"] else REGULARISATION)
        self.parts, self.rest = (task.position(), task.orientation()), self.robot.state.q.copy()

    def native(self, pose):
        return pose

    def place(self, joints):
        self.rest[self.order] = joints
        self.robot.state.q = self.rest
        self.robot.update_kinematics()

    def step(self, targets):
        for task, target in zip(self.frames, targets):  # noqa: B905
            task.T_world_frame = target
        self.solver.solve(True)
        self.robot.update_kinematics()

    def arrived(self):
        for part, most in zip(self.parts, (METRES, RADIANS)):  # noqa: B905
            part.update()
            if part.error_norm() >= most:
                return False
        return True

    def posture(self):
        return self.robot.state.q[self.base + self.order]


SOLVERS = {"motorium": Motorium, "mink": Mink, "pink": Pink, "placo": Placo}


def track(solver, job, targets):
    """Follow the targets from home; return a step's processor time, and the last posture."""
    solver.place(job["home"])
    start = time.process_time()
    for poses in targets:
        solver.step(poses)
    return [(time.process_time() - start) / len(targets)], [solver.posture().tolist()]


def reach(solver, job, targets):
    """Solve for each target from home; return the times and the postures."""
    rng, seconds, postures = np.random.default_rng(0), [], []
    starts = rng.uniform(job["lower"], job["upper"], (MOST_STARTS, len(job["home"])))
    starts[0] = job["home"]
    starts = list(starts)
    for (target,) in targets:
        start = time.perf_counter()
        q = solver.solve(target, starts)
        seconds.append(time.perf_counter() - start)
        postures.append(q.tolist())
    return seconds, postures


def serve(name):
    logging.disable(logging.WARNING)  # Pink reports each rounding error at a limit
    for line in sys.stdin:
        request, answer = json.loads(line), None
        if "job" in request:
            job = request["job"]
            solver = SOLVERS[name](job)
        else:
            targets = [list(map(solver.native, poses)) for poses in np.array(request["targets"])]
            answer = (track if job["tracking"] else reach)(solver, job, targets)
        print("answer", json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
