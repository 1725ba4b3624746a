import pytest

from motorium.robot.robot import Robot


@pytest.fixture
def write(tmp_path):
    def write(text, name="robot.urdf"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text, name="robot.urdf", **options: Robot.load(write(text, name), **options)


@pytest.fixture
def arm():
    return Robot.bundled("arm7")
