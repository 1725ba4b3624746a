"""Learn a robot's dynamics from its logs, with uncertainty and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motorium.context.continuous.augmented import Augmented as Augmented
    from motorium.context.continuous.filter import PayloadFilter as PayloadFilter
    from motorium.context.continuous.gains import calibrate_gains as calibrate_gains
    from motorium.context.continuous.load import Load as Load
    from motorium.context.continuous.references import amplification as amplification
    from motorium.context.continuous.references import fit_augmented as fit_augmented
    from motorium.context.continuous.references import suggest_loads as suggest_loads
    from motorium.context.continuous.settings import franka_setting as franka_setting
    from motorium.context.continuous.settings import ur_setting as ur_setting
    from motorium.context.continuous.weighing import weigh as weigh
    from motorium.context.continuous.weighing import weigh_intervals as weigh_intervals
    from motorium.context.discrete.bank import Bank as Bank
    from motorium.context.discrete.fit import fit_contexts as fit_contexts
    from motorium.context.discrete.online import ContextFilter as ContextFilter
    from motorium.context.discrete.separation import separate as separate
    from motorium.control.controller import Controller as Controller
    from motorium.control.monitor import Monitor as Monitor
    from motorium.control.monitor import Status as Status
    from motorium.control.task_control import TaskController as TaskController
    from motorium.core.errors import MotoriumError as MotoriumError
    from motorium.core.prediction import Prediction as Prediction
    from motorium.dynamics.fit import fit_dynamics as fit_dynamics
    from motorium.dynamics.forward import IdentifiedForward as IdentifiedForward
    from motorium.dynamics.forward import LearnedForward as LearnedForward
    from motorium.dynamics.model import Dynamics as Dynamics
    from motorium.imitation.learn import learn_potential as learn_potential
    from motorium.imitation.potential import Potential as Potential
    from motorium.learn.lwpr import LWPR as LWPR
    from motorium.logs.log import Log as Log
    from motorium.logs.read import read_log as read_log
    from motorium.logs.write import write_log as write_log
    from motorium.motion.collision.scene import Scene as Scene
    from motorium.motion.collision.shapes import Box as Box
    from motorium.motion.collision.shapes import Capsule as Capsule
    from motorium.motion.collision.shapes import Cylinder as Cylinder
    from motorium.motion.collision.shapes import HalfSpace as HalfSpace
    from motorium.motion.collision.shapes import Mesh as Mesh
    from motorium.motion.collision.shapes import PointCloud as PointCloud
    from motorium.motion.collision.shapes import Sphere as Sphere
    from motorium.motion.excitation.excite import Excitation as Excitation
    from motorium.motion.excitation.excite import excite as excite
    from motorium.motion.ik.ik import IK as IK
    from motorium.motion.planning.plan import plan as plan
    from motorium.motion.planning.plan import plan_routes as plan_routes
    from motorium.motion.planning.result import Plan as Plan
    from motorium.motion.tasks.balance import CenterOfMass as CenterOfMass
    from motorium.motion.tasks.balance import Support as Support
    from motorium.motion.tasks.custom import Custom as Custom
    from motorium.motion.tasks.custom import Manipulability as Manipulability
    from motorium.motion.tasks.frames import Align as Align
    from motorium.motion.tasks.frames import LookAt as LookAt
    from motorium.motion.tasks.frames import Orientation as Orientation
    from motorium.motion.tasks.frames import Pose as Pose
    from motorium.motion.tasks.frames import Position as Position
    from motorium.motion.tasks.joints import Coupling as Coupling
    from motorium.motion.tasks.joints import Posture as Posture
    from motorium.motion.tasks.stack import check_jacobian as check_jacobian
    from motorium.motion.tasks.stack import linearize as linearize
    from motorium.robot.inertia import RigidBody as RigidBody
    from motorium.robot.robot import Robot as Robot
    from motorium.sim.imperfections import Imperfections as Imperfections
    from motorium.sim.plant import Plant as Plant
    from motorium.sim.record import record as record
    from motorium.sim.sinusoids import Sinusoids as Sinusoids
    from motorium.workflows.export import export as export
    from motorium.workflows.inspection import inspect_log as inspect_log
    from motorium.workflows.loading import load as load

# Each name is imported on first use, so that the command line starts quickly.
_HOMES = {
    "Augmented": "context.continuous.augmented",
    "PayloadFilter": "context.continuous.filter",
    "calibrate_gains": "context.continuous.gains",
    "Load": "context.continuous.load",
    "amplification": "context.continuous.references",
    "fit_augmented": "context.continuous.references",
    "suggest_loads": "context.continuous.references",
    "franka_setting": "context.continuous.settings",
    "ur_setting": "context.continuous.settings",
    "weigh": "context.continuous.weighing",
    "weigh_intervals": "context.continuous.weighing",
    "Bank": "context.discrete.bank",
    "fit_contexts": "context.discrete.fit",
    "ContextFilter": "context.discrete.online",
    "separate": "context.discrete.separation",
    "Controller": "control.controller",
    "Monitor": "control.monitor",
    "Status": "control.monitor",
    "TaskController": "control.task_control",
    "MotoriumError": "core.errors",
    "Prediction": "core.prediction",
    "fit_dynamics": "dynamics.fit",
    "IdentifiedForward": "dynamics.forward",
    "LearnedForward": "dynamics.forward",
    "Dynamics": "dynamics.model",
    "learn_potential": "imitation.learn",
    "Potential": "imitation.potential",
    "LWPR": "learn.lwpr",
    "Log": "logs.log",
    "read_log": "logs.read",
    "write_log": "logs.write",
    "Scene": "motion.collision.scene",
    "Box": "motion.collision.shapes",
    "Capsule": "motion.collision.shapes",
    "Cylinder": "motion.collision.shapes",
    "HalfSpace": "motion.collision.shapes",
    "Mesh": "motion.collision.shapes",
    "PointCloud": "motion.collision.shapes",
    "Sphere": "motion.collision.shapes",
    "Excitation": "motion.excitation.excite",
    "excite": "motion.excitation.excite",
    "IK": "motion.ik.ik",
    "plan": "motion.planning.plan",
    "plan_routes": "motion.planning.plan",
    "Plan": "motion.planning.result",
    "CenterOfMass": "motion.tasks.balance",
    "Support": "motion.tasks.balance",
    "Custom": "motion.tasks.custom",
    "Manipulability": "motion.tasks.custom",
    "Align": "motion.tasks.frames",
    "LookAt": "motion.tasks.frames",
    "Orientation": "motion.tasks.frames",
    "Pose": "motion.tasks.frames",
    "Position": "motion.tasks.frames",
    "Coupling": "motion.tasks.joints",
    "Posture": "motion.tasks.joints",
    "check_jacobian": "motion.tasks.stack",
    "linearize": "motion.tasks.stack",
    "RigidBody": "robot.inertia",
    "Robot": "robot.robot",
    "Imperfections": "sim.imperfections",
    "Plant": "sim.plant",
    "record": "sim.record",
    "Sinusoids": "sim.sinusoids",
    "export": "workflows.export",
    "inspect_log": "workflows.inspection",
    "load": "workflows.loading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motorium' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"motorium.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
