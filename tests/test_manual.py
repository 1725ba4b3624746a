"""The manual's code and the examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import motorium as mt

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def text(page):
    return page.read_text(encoding="utf-8")


def code(page):
    return "".join(re.findall(r"^```python\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL))


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if code(page)], ids=lambda x: x.name)
def test_the_code_of_a_page_runs(page):
    exec(compile(code(page), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda x: x.name)
def test_an_example_runs(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_and_names_exist(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text(page)):
        assert (page.parent / target).exists(), target
    assert set(re.findall(r"\bmt\.(\w+)", text(page))) <= set(mt.__all__)


def test_every_public_name_imports():
    assert all(getattr(mt, name).__name__ == name for name in mt.__all__)
