import html
import re
import socket
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import motorium as mt
from motorium.robot.poses import make_pose, pose_from_quaternion
from motorium.viewer.event_queue import EventQueue
from motorium.viewer.geometry import DEFAULT_RGBA, robot_visuals
from motorium.viewer.panel import Area, strip_chart
from motorium.workflows.problem import read_problem
from motorium.workflows.view import open_viewer, view_files
from tests import simulated
from tests.report.browser import HOSTILE
from tests.viewer.helpers import drag, panel_text, problem_file, tool

EXAMPLES = Path(__file__).parents[2] / "examples" / "problems"

URDF = """<robot name="two">
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="a">{}</link>
  <link name="b">{}</link>
  <joint name="j" type="continuous">
    <parent link="a"/><child link="b"/><origin xyz="0 0 0.5"/>
  </joint>
</robot>"""
BALL = '<{0}><geometry><sphere radius="0.1"/></geometry>{1}</{0}>'
MESH = '<visual><geometry><mesh filename="cube.stl" scale="2 2 2"/></geometry></visual>'


def loaded(folder, text, name="robot.urdf"):
    (folder / name).write_text(text)
    return mt.Robot.load(folder / name)


def test_an_inbox_keeps_only_the_latest_of_each_control():
    inbox, done = EventQueue(), []

    def drags(control):
        for k in range(500):
            inbox.post(control, lambda k=k: done.append((control, k)))

    threads = [threading.Thread(target=drags, args=(control,)) for control in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    inbox.post(0, lambda: done.append("last"))
    for action in inbox.take(0.0):
        action()
    assert sorted(done[:-1]) == [(1, 499), (2, 499), (3, 499)] and done[-1] == "last"
    assert inbox.take(0.0) == []


def test_a_strip_keeps_a_spike_of_one_row():
    y = np.zeros(100_000)
    y[25_001] = 5.0
    (shape,) = strip_chart("y", np.linspace(0, 10, len(y)), (0, 10), [Area(y, y, "red")])["shapes"]
    points = np.array([point.split(",") for point in shape["points"].split()], float)
    assert len(points) == 602
    assert points[points[:, 1] < 100].tolist() == [[75, 0]]


def test_visual_geometry_comes_first_then_collision_then_a_skeleton(tmp_path, caplog):
    trimesh.creation.box((1, 1, 1)).export(tmp_path / "cube.stl")
    first = BALL.format("visual", '<material name="red"/>') + BALL.format("collision", "")
    robot = loaded(tmp_path, URDF.format(first, MESH))
    ball, cube = robot_visuals(robot)
    assert (ball.link, ball.rgba, cube.link, cube.rgba) == ("a", (1, 0, 0, 1), "b", DEFAULT_RGBA)
    assert cube.solid.triangles().max() == 1.0
    assert [(x.link, x.rgba) for x in robot_visuals(robot, collision=True)] == [("a", DEFAULT_RGBA)]
    (tmp_path / "cube.stl").unlink()
    assert [(x.link, x.rgba) for x in robot_visuals(robot)] == [("a", DEFAULT_RGBA)]
    assert "visual geometry is not drawn" in caplog.text and "cube.stl" in caplog.text
    joint, bone = robot_visuals(loaded(tmp_path, URDF.format("", "")))
    assert (joint.link, bone.link) == ("b", "a")
    assert_allclose(bone.solid.triangles().mean(axis=(0, 1)), (0, 0, 0.25), atol=0.01)


def test_mjcf_shows_what_mujoco_shows(tmp_path):
    trimesh.creation.box((1, 1, 1)).export(tmp_path / "cube.stl")
    text = """<mujoco>
      <asset><mesh file="cube.stl"/><material name="green" rgba="0 1 0 1"/></asset>
      <worldbody><geom type="plane" size="1 1 1"/><body name="a"><joint name="j"/>
        <geom type="mesh" mesh="cube" material="green" contype="0" conaffinity="0" mass="0"/>
        <geom size="0.1" rgba="1 0 0 1"/><geom type="box" size="1 1 1" group="3"/>
      </body></worldbody></mujoco>"""
    found = {(x.solid.kind, x.rgba) for x in robot_visuals(loaded(tmp_path, text, "robot.xml"))}
    assert found == {("mesh", (0, 1, 0, 1)), ("sphere", (1, 0, 0, 1))}


def test_ellipsoids_match_sampled_postures(rng):
    pytest.importorskip("viser")
    from motorium.viewer.ellipsoids import ellipsoids

    robot, q, root = simulated.robot("arm7"), rng.normal(size=7), 1e-3 * rng.normal(size=(7, 7))
    points = robot.pose(q + rng.normal(size=(20_000, 7)) @ root.T, "tool0")[:, :3, 3]
    centre, axes, radii = (x[0] for x in ellipsoids(robot, "tool0", q[None], (root @ root.T)[None]))
    assert np.linalg.det(axes) == pytest.approx(1)
    assert_allclose(np.cov(((points - centre) @ axes / radii).T), np.eye(3), atol=0.05)


def test_a_player_plays_at_its_speed_and_stops_at_the_end(viewer):
    from motorium.viewer.player import Player

    player = Player(viewer, 4.0)
    assert player.advance(1.0) == 0.0
    player.play(True)
    player._speed.value = "2 \N{MULTIPLICATION SIGN}"
    assert [player.advance(1.5), player.advance(1.5), player.playing] == [3.0, 4.0, False]
    player.play(True)
    assert player.advance(0.5) == 1.0
    player.resize(8.0)
    assert player.time == 2.0
    player.seek(3.0)
    assert player.advance(1.0) == 3.0


@pytest.mark.parametrize("text", ["502.5", "502,5", "502.50 s"])
def test_a_time_is_typed_as_it_is_shown_or_with_a_comma(viewer, text):
    from motorium.viewer.player import Player

    player = Player(viewer, 4.0, start=500.0)
    player._typed.value = text
    player._seek_typed()
    assert player.time == 2.5


def test_a_port_in_use_is_refused(viewer):
    with socket.create_server(("127.0.0.1", 0)) as ours, pytest.raises(mt.MotoriumError) as error:
        open_viewer("127.0.0.1", ours.getsockname()[1])
    assert "--port" in str(error.value)


def test_no_public_tunnel_is_ever_opened(viewer, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("it opened one"))
    assert viewer.server.request_share_url() is None


def test_a_floating_robot_is_drawn_where_its_posture_puts_it(viewer, rng):
    from motorium.viewer.robot_view import RobotView

    robot = mt.Robot.bundled("humanoid", floating_base=True)
    q = robot.integrate(np.eye(robot.nq)[3], rng.normal(size=robot.nv))
    robot_view = RobotView(viewer, robot)
    robot_view.set_posture(q)
    assert set(robot.body_names) & set(robot_view._frames)
    for frame, node in robot_view._frames.items():
        drawn = pose_from_quaternion(node.position, node.wxyz)
        assert_allclose(drawn, robot.pose(q, frame), atol=1e-5)


@pytest.mark.parametrize(("keys", "kind"), [("", "posture"), ("duration = 2.0", "motion")])
def test_the_answer_follows_drags_and_says_why_it_cannot(viewer, tmp_path, keys, kind):
    mode = view_files(viewer, [problem_file(tmp_path, f"{keys}\ntime_limit = 0.2")])
    drag(mode, 0, (0.4, 0.3, 0.45), released=False)
    assert_allclose(tool(mode), (0.4, 0.3, 0.45), atol=1e-3)
    assert "position = [0.4, 0.3, 0.45]" in panel_text(viewer)

    drag(mode, 1, (0.6, 0.9, 0.45))  # the table, through the target
    text = panel_text(viewer)
    assert not mode.answer.converged and f"No {kind} was found" in text
    assert f"{HOSTILE} table" in html.unescape(text) and "<img" not in text
    assert all(mesh.color[0] > 2 * mesh.color[1] for _, mesh in mode._robot_view._meshes)

    mode.handles.reset()
    mode.advance(0.0)
    assert mode.answer.converged and "was found" not in panel_text(viewer)
    assert_allclose(tool(mode), (0.35, 0.45, 0.3), atol=1e-3)


def test_a_problem_that_cannot_be_planned_says_so_and_recovers(viewer, tmp_path):
    path = problem_file(tmp_path)
    path.write_text(path.read_text().replace('"tool0"', '"tool0"\nrequired = false'))
    mode = view_files(viewer, [path])
    for goal, solved in (("Motion", False), ("Posture", True)):
        mode._goal.value = goal
        mode.request_solve(thorough=True)
        mode.advance(0.0)
        assert (mode.answer is not None) == solved
        assert ("nothing has to be reached" in panel_text(viewer)) != solved


def test_a_moving_obstacle_is_drawn_on_its_path_also_once_dragged(viewer, tmp_path):
    more = """
    [[obstacle]]
    type = "box"
    half_extents = [0.05, 0.05, 0.05]
    rpy = [0.3, 0.0, 1.0]
    path = { times = [0.0, 2.0], positions = [[1.0, 1.0, 1.0], [1.0, -1.0, 1.0]] }
    """
    mode = view_files(viewer, [problem_file(tmp_path, "duration = 2.0", more)])
    drag(mode, 2, (1.2, 1.0, 1.0))
    mode.player.seek(0.5)
    mode.advance(0.0)
    box = mode.scene_view.movables[2]
    drawn = pose_from_quaternion(box.node.position, box.node.wxyz) @ make_pose(box.body.position)
    assert_allclose(drawn[:3, 3], (1.2, 0.5, 1.0), atol=1e-6)

    (line,) = re.findall(r"<code>(.*?)</code>", panel_text(viewer))
    pasted = read_problem(problem_file(tmp_path, more=re.sub(r"path = .*", line, more)))
    *_, shape = pasted.scene.obstacles.values()
    assert_allclose(shape.pose[:3, 3] + shape.path[:, 1:4], [(1.2, 1, 1), (1.2, -1, 1)])


def test_the_banner_never_overstates_the_clearance(viewer):
    mode = view_files(viewer, [EXAMPLES / "carry.toml"])
    (stated,) = re.findall(r"at least (\S+) mm", panel_text(viewer))
    least = 1e3 * mode.answer.clearance(np.linspace(0, mode.answer.duration, 20_000)).min()
    assert least - 3 < float(stated) <= least


def test_a_pick_and_place_carries_its_object_and_follows_a_drag(viewer):
    mode = view_files(viewer, [EXAMPLES / "pick.toml"])
    block = mode.scene_view.movables[0]

    def drawn(time):
        mode.player.seek(time)
        mode.advance(0.0)
        node, body = (pose_from_quaternion(x.position, x.wxyz) for x in (block.node, block.body))
        return (node @ body)[:3, 3]

    assert_allclose(drawn(0.0), (0.45, -0.3, 0.04), atol=1e-3)
    middle = (mode.answer.stage("carry").start + mode.answer.stage("carry").end) / 2
    hand = mode.problem.robot.pose(mode.answer(middle).q, "tcp")[:3, 3]
    assert np.linalg.norm(drawn(middle) - hand) == pytest.approx(0.02, abs=1e-3)
    assert "Stage: carry" in panel_text(viewer)
    assert_allclose(drawn(99.0), (0.4, 0.35, 0.25), atol=1e-3)

    drag(mode, 0, (0.5, -0.2, 0.04))
    assert_allclose(drawn(0.0), (0.5, -0.2, 0.04), atol=1e-3)
    assert_allclose(drawn(99.0), (0.4, 0.35, 0.25), atol=1e-3)
    drag(mode, 0, (3.0, 0.0, 0.04), released=False)
    assert "No motion was found" in panel_text(viewer) and "Stage:" not in panel_text(viewer)
    assert_allclose(drawn(0.0), (3.0, 0.0, 0.04))


def test_a_target_in_another_frame_is_dragged_in_that_frame(viewer, tmp_path):
    path = problem_file(tmp_path)
    text = path.read_text().replace("position = [0.35, 0.45, 0.3]", 'relative_to = "link1"')
    path.write_text(text)
    mode = view_files(viewer, [path])
    assert mode.handles.gizmo.name.startswith(mode._robot_view.node("link1") + "/")
    drag(mode, 0, (0.4, 0.0, 0.4))
    in_link = np.linalg.solve(mode.problem.robot.pose(mode.answer.q, "link1"), [*tool(mode), 1])
    assert_allclose(in_link[:3], (0.4, 0.0, 0.4), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "words"),
    [("reach", "is met"), ("balance", "is met"), ("carry", "takes 4 s"), ("excite", "7 joints")],
)
def test_each_example_opens_as_what_it_is(viewer, name, words):
    view_files(viewer, [EXAMPLES / f"{name}.toml"])
    assert words in panel_text(viewer)


def test_a_slider_moves_its_joint(viewer):
    mode = view_files(viewer, [mt.Robot.bundled_path("arm3")], frame="tool0")
    mode._move_joint(1, SimpleNamespace(target=SimpleNamespace(value=0.7)))
    expected = simulated.robot().pose([mode.q[0], 0.7, mode.q[2]], "tool0")[:3, 3]
    assert_allclose(mode._robot_view._frames["tool0"].position, expected, atol=1e-6)


def test_too_many_obstacles_are_refused(viewer, tmp_path):
    meshes = '[[obstacle]]\ntype = "sphere"\nradius = 0.1\n' * 2000
    with pytest.raises(mt.MotoriumError, match="2001 obstacles"):
        view_files(viewer, [problem_file(tmp_path, more=meshes)])
