"""How contexts differ: the random effects of a linear mixed model.

Each context, or each short run of a log whose context is unknown, has the parameters

    shared + basis @ z,    z ~ N(0, I).

The basis holds what a payload and a change of friction do to the parameters. With a robot the first
is known: the ten inertial parameters of each last link. Without one it is learned.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from motorium.core import Array, Indices
from motorium.dynamics import Equation, drives, parameter_scales, typical_body
from motorium.identify import FitState
from motorium.numerics import InformationForm
from motorium.robot import Robot

# Standard deviations of a payload, in multiples of the prior s.d. of a link.
_PAYLOAD_MASS, _PAYLOAD_LENGTH = 5.0, 2.0
_FRICTION_CHANGE = 0.5  # s.d., as a share of a drive's friction
_SMALL_CHANGE = 0.01  # s.d. of any other change in a parameter, as a share of its prior s.d.
# How many directions of such change are searched: those that show most in torque.
_MOST_SMALL_CHANGES = 40
_ALTERNATIONS = 12


def payload_basis(robot: Robot, equation: Equation, without: int = 0) -> Array:
    """Return the basis (n_parameters, 10 n_ends) of loads on the links that carry no other.

    The columns of the link with the packed row `without` are zero.
    """
    ends, layout = end_links(robot), equation.layout
    mass, length = typical_body(robot, equation.torque_scale)
    sd = parameter_scales(_PAYLOAD_MASS * mass, _PAYLOAD_LENGTH * length)
    columns = np.eye(layout.size)[:, layout.links[ends - 1].ravel()]
    return columns * np.outer(ends != without, sd).ravel()


def end_links(robot: Robot) -> Indices:
    """Return the packed rows of the links that carry no other."""
    return np.setdiff1d(np.arange(1, len(robot.packed)), robot.packed["parent"])


def friction_basis(equation: Equation) -> Array:
    """Return the basis (n_parameters, 2 n) that scales each drive's friction, or tilts it."""
    layout, mean = equation.layout, equation.belief.mean
    basis = np.zeros((layout.size, layout.n_joints, 2))
    for motor, own in enumerate(layout.drives):
        basis[own, motor, 0] = mean[own] * drives.FRICTION
        unloaded = mean[own[drives.FRICTION & ~drives.PER_LOAD]].sum()
        basis[layout["viscous"][motor], motor, 1] = unloaded
    return _FRICTION_CHANGE * basis.reshape(layout.size, -1)


def small_change_basis(fit_state: FitState) -> Array:
    """Return the basis (n_parameters, n_parameters) in which each one changes a little."""
    return np.diag(_SMALL_CHANGE / np.sqrt(np.diag(fit_state.prior.precision)))


def learned_basis(fit_state: FitState, runs: Sequence[InformationForm]) -> Array:
    """Return the basis (n_parameters, rank) of loads for a fit with no robot, from some runs.

    Its first column is the direction in which the runs differ most, found by alternating least
    squares. A load roughly scales the dynamics, so the search starts from the parameters.
    The other columns let the harmonics differ slightly, as they do between loads of unlike shape.
    """
    shared = fit_state.equation.belief.mean
    size = len(shared)
    links = fit_state.equation.layout.links.ravel()
    precision, vectors = (np.array(part) for part in zip(*runs, strict=True))
    unknowns = np.zeros((2, size))
    unknowns[0], unknowns[1, links] = shared, shared[links]
    shared, direction = unknowns
    free = np.r_[:size, size + links]
    prior = np.kron(np.eye(2), fit_state.prior.precision)
    for _ in range(_ALTERNATIONS):
        cross = precision @ direction
        z = (vectors @ direction - cross @ shared) / (cross @ direction + 1.0)
        factors = np.stack([np.ones(len(z)), (z - z.mean()) / (z.std() or 1.0)])
        blocks = np.tensordot(factors[:, None] * factors, precision, 1)
        joint = blocks.transpose(0, 2, 1, 3).reshape(prior.shape) + prior
        information = InformationForm(joint[np.ix_(free, free)], (factors @ vectors).ravel()[free])
        unknowns.flat[free] = information.mean()
    small = small_change_basis(fit_state)[:, links]
    strongest = np.linalg.eigh(small.T @ precision.sum(axis=0) @ small)[1][:, -_MOST_SMALL_CHANGES:]
    return np.column_stack([direction, small @ strongest])


def marginalise_effects(own: InformationForm, basis: Array) -> InformationForm:
    """Return a run's information on the shared parameters, with its z integrated out."""
    cross = own.precision @ basis
    root = cho_factor(basis.T @ cross + np.eye(basis.shape[1]), check_finite=False)
    gain = cho_solve(root, cross.T, check_finite=False)
    return InformationForm(own.precision - cross @ gain, own.vector - own.vector @ basis @ gain)


def effects_posterior(own: InformationForm) -> InformationForm:
    """Return the posterior of z, from the information on it and its unit prior."""
    return InformationForm(own.precision + np.eye(len(own.vector)), own.vector)


def combine(parts: Sequence[InformationForm]) -> InformationForm:
    """Return the sum of the information of independent data."""
    return InformationForm(*(reduce(np.add, terms) for terms in zip(*parts, strict=True)))
