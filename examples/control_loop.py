"""Control an arm from its URDF, learn its true dynamics on the way, and stop when it is pushed.

To use your own robot, load its file and replace `Driver` with your robot's interface.
"""

import gc
import tempfile
from pathlib import Path

import numpy as np

import motorium as mt

DT = 0.001


class Driver:
    """Stands in for a torque-controlled robot that compensates gravity, and is pushed at 25 s."""

    def __init__(self, robot, q):
        self.plant = mt.Plant(robot, dt=DT, robot_adds="gravity")
        self.reading = self.plant.reset(q)

    def read(self):
        """Wait for the next cycle, and return q, dq and the total torque over the last one."""
        return self.reading.q, self.reading.dq, self.reading.tau

    def write(self, tau):
        if abs(self.plant.time - 25.0) < DT / 2:
            self.plant.push("tool0", force=(0.0, 15.0, 0.0), duration=0.5)
        self.reading = self.plant.step(tau)


robot = mt.Robot.bundled("arm7")
q_des, dq_des, ddq_des = mt.Sinusoids.random(robot)(np.arange(0.0, 30.0, DT))
kp, kd = [60, 120, 25, 35, 5, 3, 1.5], [12, 25, 4.5, 7, 1, 0.6, 0.25]

# Make the controller before the robot starts: this is when its kernels are loaded.
controller = mt.Controller(robot, dt=DT, kp=kp, kd=kd, robot_adds="gravity", learn=True)
driver, errors = Driver(robot, q_des[0]), np.zeros_like(q_des)
gc.disable()
for k in range(len(q_des)):
    q, dq, tau_measured = driver.read()
    driver.write(controller.step(q, dq, q_des[k], dq_des[k], ddq_des[k], tau_measured))
    errors[k] = q_des[k] - q
    if controller.contact:
        break  # Hand over to the robot's own stop here.
gc.enable()

print(f"Stopped at {k * DT:.2f} s; contact: {controller.contact}")
for start in range(0, 25_000, 5000):
    print(f"Tracking error from {start * DT:2.0f} s: {errors[start : start + 5000].std():.4f} rad")
path = Path(tempfile.mkdtemp()) / "arm7.npz"
controller.model.save(path)
print(f"Saved the learned model to {path}")
