"""Seeded ways to damage bytes, text and trees of values."""

import json
import re

import numpy as np

NUMBERS = [
    "0",
    "-0",
    "-1",
    "2",
    "7",
    "0.5",
    "1e-9",
    "1e-300",
    "5e-324",
    "1e6",
    "1e11",
    "-1e11",
    "1e30",
    "1e308",
    "1e999",
    "nan",
    "inf",
    "-inf",
]
NUMBERS += ["4294967296", "9223372036854775807", "9" * 30, "9" * 5000]
WORDS = ["", " ", "x", "é", "*", "..", "~nobody-here", "\0", "\n", '"', "x" * 300, "1-99999999999"]
VALUES = [True, False, [], {}, [[]], [0], [1, [2]], ["x"], [[1, 2], [3]], {"x": 1}, [0, 0, 0]]
VALUES += [0, -1, 1, 3, 2**31, 2**63, 10**400, *WORDS, *map(float, NUMBERS)]
DTYPES = ["f2", "f4", ">f8", "i1", "u8", "?", "c16", "U3", "S3", "m8[s]"]

_NUMBER = re.compile(r"-?\b\d+\.?\d*(e-?\d+)?")
_WORD = re.compile(r"[A-Za-z_]\w*")


def pick(rng, choices):
    return _copy(choices[rng.integers(len(choices))])


def damaged_bytes(rng, data):
    """Return the bytes cut short, flipped, overwritten, or with a run left out or repeated."""
    # Formats keep their structure at the two ends.
    start = int(len(data) * rng.beta(0.3, 0.3)) % len(data)
    end = start + 2 ** rng.integers(8)
    head, run, tail = data[:start], data[start:end], data[end:]
    flipped = bytes([run[0] ^ 1 << rng.integers(8)]) + run[1:]
    runs = [
        flipped,
        flipped,
        b"",
        run * 2,
        bytes(len(run)),
        b"\xff" * len(run),
        rng.bytes(len(run)),
    ]
    return head if rng.random() < 0.15 else head + pick(rng, runs) + tail


def damaged_text(rng, text):
    """Return the text, as bytes, with a number, a word, a line or some bytes changed."""
    kind, lines = rng.integers(6), text.splitlines(keepends=True)
    if kind < 4:
        pattern = _NUMBER if kind < 2 else _WORD
        found = [match.span() for match in pattern.finditer(text)] or [(0, 0)]
        (start, end), other = pick(rng, found), slice(*pick(rng, found))
        new = pick(rng, NUMBERS if kind < 2 else WORDS if kind == 2 else [text[other]])
        return (text[:start] + new + text[end:]).encode()
    if kind == 4:
        i, j = rng.integers(len(lines), size=2)
        swapped, missing, repeated = (lines[j], lines[i]), ("", lines[j]), (lines[j], lines[j])
        lines[i], lines[j] = pick(rng, [swapped, missing, repeated])
        return "".join(lines).encode()
    return damaged_bytes(rng, text.encode())


def damaged_array(rng, array):
    """Return the array with another shape, type or scale, or with odd entries."""
    kind, array = rng.integers(6), np.atleast_1d(array)
    if kind == 0 or not array.size or array.dtype.kind not in "fi":
        longer = np.concatenate([array, array], axis=-1)
        shapes = [array[:0], array[:1], array[1:], array[..., 1:], array.T, array[None], longer]
        return pick(rng, [*shapes, array.ravel(), array[::-1], np.array(1.0)])
    if kind == 1:
        return array.astype(pick(rng, DTYPES))
    if kind == 2:
        return array * pick(rng, [0, -1, 1e-300, 1e-12, 1e-6, 1e-3, 1e3, 1e6, 1e9, 1e300])
    changed = array.astype(float)
    changed.flat[rng.integers(array.size, size=pick(rng, [1, 1, 20]))] = float(pick(rng, NUMBERS))
    return changed


def damaged_tree(rng, tree, values=VALUES):
    """Return a copy of nested dicts and lists with one part missing, odd or swapped."""
    tree = _copy(tree)
    parent, key = _somewhere(rng, tree)
    part, kind = parent[key], rng.random()
    if kind < 0.1:
        del parent[key]
    elif kind < 0.2:
        other, other_key = _somewhere(rng, tree)
        parent[key] = _copy(other[other_key])
    elif isinstance(part, np.ndarray) and kind < 0.9:
        with np.errstate(all="ignore"):
            parent[key] = damaged_array(rng, part)
    elif isinstance(part, int | float) and kind < 0.8:
        parent[key] = json.loads(json.dumps(float(pick(rng, NUMBERS))), parse_float=_plain)
    else:
        parent[key] = pick(rng, values)
    return tree


def as_toml(table):
    return "".join(f"{json.dumps(key)} = {_toml(value)}\n" for key, value in table.items())


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(as_toml(value).splitlines()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def _plain(text):
    return int(float(text)) if text.endswith(".0") else float(text)


def _copy(tree):
    if isinstance(tree, dict):
        return {key: _copy(value) for key, value in tree.items()}
    return list(map(_copy, tree)) if isinstance(tree, list | tuple) else tree


def _somewhere(rng, tree):
    """Return a container and one of its keys, by a walk down from the root."""
    while True:
        key = pick(rng, list(tree) if isinstance(tree, dict) else range(len(tree)))
        if not (isinstance(tree[key], dict | list) and tree[key]) or rng.random() < 0.15:
            return tree, key
        tree = tree[key]
