import pytest

from motorium.core import fingerprint as module
from motorium.core.fingerprint import fingerprint


@pytest.mark.parametrize(("edited", "counts"), [("top", 1), ("middle", 1), ("low", 1), ("far", 0)])
def test_a_kernel_is_stale_when_anything_that_it_imports_changes(
    tmp_path, monkeypatch, edited, counts
):
    monkeypatch.setattr(module, "_PACKAGE", tmp_path)
    (tmp_path / "layer").mkdir()
    texts = {
        "top": "from motorium.layer import (\n    middle,\n)\n",
        "middle": "from motorium.layer.low import SIZE\n",
        "low": "SIZE = 1\n",
        "far": "",
    }

    def after_writing(texts):
        for name, text in texts.items():
            (tmp_path / "layer" / f"{name}.py").write_text(text)
        fingerprint.cache_clear()
        module._read.cache_clear()
        return fingerprint(tmp_path / "layer" / "top.py")

    assert (after_writing(texts) != after_writing({edited: texts[edited] + "X = 2"})) == counts
