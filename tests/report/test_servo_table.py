from types import SimpleNamespace

import numpy as np

from motorium.report.servos import servo_table


def test_a_parameter_is_rounded_to_its_interval():
    model = SimpleNamespace(
        joint_names=["pan", "lift", "stated"],
        parameters={"stiffness": np.array([312.4, 0.3631, 20.0])},
        parameters_sd={"stiffness": np.array([100.0, 0.153, 0.0])},
        present=np.ones((3, 1), bool),
    )
    assert servo_table(model).text == [["Stiffness [N m/rad]", "312 ± 196", "0.36 ± 0.30", "20.0"]]
