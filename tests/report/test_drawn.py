"""What the commands' reports show once a browser has drawn them."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import motorium as mt
from motorium.workflows import outcome
from tests import simulated
from tests.cli.shell import motorium
from tests.report.browser import visiting

PROBLEMS = Path(__file__).parents[2] / "examples" / "problems"
EPOCH = 1_712_345_000.0

# Where a point of the first panel's data lies on the page, by the axes that Plotly has laid out.
TO_PIXELS = """(figure, [x, y]) => {
  const { xaxis, yaxis } = figure._fullLayout;
  return [xaxis._offset + xaxis.d2p(x), yaxis._offset + yaxis.d2p(y)];
}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "empty.html").write_text('<link rel="icon" href="data:,">')
    with visiting((folder / "empty.html").as_uri(), 1000, 800, folder.as_uri()) as page:
        yield page, folder


@pytest.fixture
def report(browser, monkeypatch):
    """Return a function that runs a command, and gives the page of its report."""
    page, folder = browser
    monkeypatch.chdir(folder)

    def run(*arguments, status=0):
        result = motorium(*arguments, "--report", "report.html")
        assert result.status == status, result.err
        page.goto((folder / "report.html").as_uri())
        assert page.locator("h1 + p.verdict").text_content()
        assert page.locator(".verdict.failed").count() == bool(status)
        for figure in page.locator(".figure:not(:has(.heatmaplayer))").all():
            assert figure.locator("[class^=g-x][class$=title] text").count()
            panels, labels = (
                figure.locator(x).count()
                for x in (".annotation-text", "[class^=g-y][class$=title] text")
            )
            assert panels == labels > 0
        return page

    return run


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def colour_at(figure, x, y):
    picture = Image.open(io.BytesIO(figure.screenshot())).convert("RGB")
    return np.array(picture.getpixel(tuple(map(round, figure.evaluate(TO_PIXELS, [x, y])))))


def write_late(log, name):
    mt.write_log(replace(log, time=log.time + EPOCH), name)


def carrying(*events):
    robot = simulated.robot()
    motion = mt.Sinusoids.random(robot, seed=2)
    return mt.record(mt.Plant(robot, dt=0.004), motion, 20.0, events=events)


def test_a_weighed_mass_is_drawn_at_the_times_of_its_table(report):
    simulated.model().save("arm.npz")
    write_late(carrying((10.0, lambda plant: plant.attach("tool0", 1.0))), "run.csv")
    page = report("weigh", "arm.npz", "run.csv", "--frame", "tool0")
    start, end = map(float, texts(page, "#section-1 tr:last-child td")[1:3])
    assert start == pytest.approx(EPOCH + 10, abs=1)
    figure, line = page.locator(".figure"), page.locator(".js-line").nth(3).bounding_box()
    left, right = (figure.evaluate(TO_PIXELS, [x, 1.0])[0] for x in (start, end))
    drawn = line["x"] - figure.bounding_box()["x"] + np.array([0, line["width"]])
    assert drawn == pytest.approx([left, right], abs=7)
    assert f"{EPOCH + 10:.0f}" in texts(page, ".xtick")


def test_logs_that_are_not_plotted_are_counted(report, monkeypatch):
    for module in ("outcome", "weigh"):
        monkeypatch.setattr(f"motorium.workflows.{module}.MAX_PLOTTED", 1)
    simulated.model().save("arm.npz")
    for name in ("one.csv", "two.csv"):
        mt.write_log(simulated.recording()[:1500], name)
    page = report("weigh", "arm.npz", "one.csv", "two.csv", "--frame", "tool0")
    assert texts(page, ".annotation-text") == ["one.csv"]
    assert "Only the first 1 of 2 logs are plotted." in texts(page, "p")
    assert outcome.unplotted(1) == []


def test_a_push_is_listed_and_drawn_on_the_logs_clock(report):
    simulated.model().save("arm.npz")
    write_late(carrying((6.0, lambda x: x.push("tool0", (0, 0, 25), duration=1.5))), "run.csv")
    page = report("predict", "arm.npz", "run.csv", "-o", "out.csv", "--force-frame", "tool0")
    row = texts(page, "tr:has-text('contact') td")
    assert float(row[1]) == pytest.approx(EPOCH + 6.1, abs=0.2)
    for figure in page.locator(".figure").all():
        assert f"{EPOCH + 5:.0f}" in texts(figure, ".xtick")
    assert page.locator(".caption").count() == 2  # 5,000 rows are thinned


def test_a_fit_draws_each_log_to_its_end_and_breaks_at_a_gap(report):
    log = simulated.recording()
    time = log.time + 10.0 * (log.time > 15)
    write_late(replace(log, time=time), "first.csv")
    mt.write_log(simulated.recording(motion=1), "second.csv")
    robot = mt.Robot.bundled_path("arm3")
    page = report("fit", "first.csv", "second.csv", "--robot", robot, "-o", "fit.npz")
    assert texts(page, ".verdict") == ["Verdict: pass."]
    first, second = page.locator("#section-2 .figure").all()
    for figure, span, pieces in ((first, EPOCH + np.array([0, 40]), 2), (second, (0, 30), 1)):
        assert figure.evaluate("x => x._fullLayout.xaxis.range") == pytest.approx(span, abs=0.5)
        assert figure.locator(".subplot.xy .trace").last.locator(".js-line").count() == pieces
    for table in page.locator("table").all():
        if "Unit" not in (headings := texts(table, "th")):
            numbers = set(texts(table, "th.number")) - {"Rows"}
            assert all(re.search(r"\[.+\]$", heading) for heading in numbers), headings


def test_grey_covers_only_what_was_not_demonstrated(report, rng):
    names = []
    for k in range(12):
        line, q = rng.normal(size=2), [rng.uniform(-1, 1) * np.array([2.0, 1.5])]
        for _ in range(40):
            q.append(q[-1] - line * (line @ (0.01 * q[-1])) / (line @ line))
        names.append(f"demo{k}.csv")
        log = mt.Log.from_arrays(time=0.02 * np.arange(41), q=q, joint_names=["pan", "lift"])
        mt.write_log(log, names[-1])
    page = report("imitate", *names, "-o", "style.npz")
    figure, potential = page.locator(".figure"), mt.load("style.npz")
    assert texts(figure, ".xtitle, .ytitle") == ["pan [rad]", "lift [rad]"]
    assert "Potential [rad²/s]" in figure.locator(".colorbar").text_content()
    for q, shown in (((-1.5, 1.4), False), ((0.1, -0.1), True)):
        assert potential.demonstrated(q) == shown
        red, _, blue = colour_at(figure, *q)
        assert (blue - red > 60) if shown else (abs(blue - red) < 30 and red < 210)


def test_a_held_can_is_not_keyed_as_an_obstacle(report):
    held = 'type = "sphere"\nheld_by = "tool0"\nposition = [0.0, 0.0, 0.05]\nradius = 0.02'
    text = (PROBLEMS / "carry.toml").read_text()
    Path("held.toml").write_text(f"{text}\n[[obstacle]]\n{held}\n")
    page = report("plan", "held.toml", "-o", "carry.csv")
    posture = page.locator("section:has(h2:text-is('Posture'))")
    assert {"held", "obstacle"} <= set(texts(posture, ".legendtext"))
    assert texts(posture, "[class^=g-x][class$=title] text") == ["x [m]", "y [m]", "x [m]"]
    assert {"Velocity [rad/s]", "Torque [N m]"} <= set(texts(page, "th"))
    limits = page.locator("section:has(h2:text-is('Limits'))")
    assert texts(limits, ".annotation-text") == list(simulated.robot("arm7").joint_names)


@pytest.mark.parametrize(
    ("starts", "places"),
    [
        ((0, 0, 0), ["1", "2", "3"]),
        (EPOCH + 86400 * np.r_[0, 120, 120.25], ["0.000", "120.000", "120.250"]),
    ],
)
def test_each_compared_log_can_be_found_in_the_trends(report, starts, places):
    simulated.model().save("arm.npz")
    log, names = simulated.recording()[:3000], ["a.csv", "b.csv", "c.csv"]
    for name, start in zip(names, starts, strict=True):
        mt.write_log(replace(log, time=log.time + start), name)
    page = report("compare", "arm.npz", *names)
    trends = page.locator("section:has(h2:text-is('Trends'))")
    assert texts(trends, "td:first-child") == places
    assert all(tick.isdigit() for tick in texts(trends, ".xtick"))
