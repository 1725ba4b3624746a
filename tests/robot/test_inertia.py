import numpy as np
import pytest
from numpy.testing import assert_allclose

from motorium import MotoriumError
from motorium.robot import inertia
from motorium.robot.poses import make_pose


def parameters_of(masses, points):
    x, y, z = points.T
    terms = [x**0, x, y, z, y * y + z * z, -x * y, x * x + z * z, -x * z, -y * z, x * x + y * y]
    return np.array(terms) @ masses


def test_every_form_agrees_with_a_cloud_of_point_masses(rng):
    masses, points = rng.random(6), rng.normal(size=(6, 3))
    parameters, homogeneous = parameters_of(masses, points), np.column_stack([points, np.ones(6)])
    pseudo = inertia.to_pseudo_inertia(parameters)
    assert_allclose(pseudo, homogeneous.T * masses @ homogeneous)
    assert_allclose(inertia.from_pseudo_inertia(np.stack([pseudo] * 2)), [parameters] * 2)
    mass, com, about_com = inertia.from_parameters(parameters)
    assert_allclose(com, np.average(points, axis=0, weights=masses))
    assert_allclose(about_com[np.tril_indices(3)], parameters_of(masses, points - com)[4:])
    assert_allclose(inertia.to_parameters(mass, com, about_com), parameters)
    pose = make_pose(*rng.normal(size=(2, 3)))
    assert_allclose(inertia.move(parameters, pose), parameters_of(masses, homogeneous @ pose[:3].T))


@pytest.mark.parametrize(
    "body",
    [
        {"mass": -1},
        {"mass": np.nan},
        {"mass": 1, "com": (0, 0)},
        {"mass": 1, "inertia": (1, 1, -1)},
        {"mass": 1, "inertia": np.triu(np.ones((3, 3)))},
    ],
)
def test_an_impossible_body_is_refused(body):
    with pytest.raises(MotoriumError, match=list(body)[-1]):
        inertia.RigidBody("tool0", **body)
