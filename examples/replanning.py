"""Carry a load round a post to a goal that drifts, planning again at 100 Hz."""

import numpy as np

import motorium as mt

DT = 0.01

robot = mt.Robot.bundled("arm7", limits={"acceleration": 8.0})
scene = mt.Scene([mt.HalfSpace(), mt.Cylinder((0.5, 0, 0.5), 0.05, 1.0, name="post")])
hand = mt.Position("tool0", (0.4, 0.5, 0.5))
start = np.array([-1, 0.8, 0, 1.2, 0, 0.5, 0])

path = mt.plan(robot, start, [hand.at_end()], scene=scene, payload=mt.RigidBody("tool0", 2.0))
print(path)

now = 0.0
while path.converged and now < path.time[-1]:
    now += DT
    if now < 0.8:
        hand.target = hand.target + DT * np.array([-0.1, 0.0, 0.1])
        path = path.replan(time=now)
    q, dq, ddq = path(now)  # what a controller would be given

miss = np.linalg.norm(robot.pose(q, "tool0")[:3, 3] - hand.target)
print(path.reason or f"Arrived after {now:.2f} s, {1e3 * miss:.3f} mm from the goal.")
