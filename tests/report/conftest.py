import pytest

from motorium.workflows.viewing import open_stage


@pytest.fixture
def stage():
    pytest.importorskip("viser")
    with open_stage("127.0.0.1", 0) as opened:
        yield opened
