"""Each example is run as a user would run it, and must show what it says."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.cores import one_core

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@one_core()
def printed(name, folder):
    command = [sys.executable, ROOT / "examples" / f"{name}.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not any(folder.iterdir())
    return done.stdout


def numbers(pattern, text):
    return [float(each) for each in re.findall(pattern, text)]


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_an_example_is_short_and_imports_only_documented_names(file):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = [
        alias.name
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("trodden")
        for alias in node.names
    ]
    assert names
    assert [name for name in names if not re.search(rf"\b{name}\b", manual)] == []
    assert len(file.read_text().splitlines()) < 60


def test_an_own_model_learns_what_the_built_in_one_cannot(tmp_path):
    built_in, own = numbers(r"score, [a-z ]+: (\S+)", printed("own_cost_model", tmp_path))
    assert own > built_in + 0.2


def test_every_optimiser_learns(tmp_path):
    text = printed("own_strategy", tmp_path)
    before, after = numbers(r": from (\S+)", text), numbers(r" to (0\.\d+)", text)
    assert len(before) == 4
    assert all(one < other for one, other in zip(before, after, strict=True))


def test_routes_on_an_own_graph_are_learned(tmp_path):
    learned, fastest = numbers(r"(\d+)% of trips", printed("own_graph", tmp_path))
    assert learned > fastest + 25


def test_an_own_task_finds_the_median(tmp_path):
    text = printed("own_task", tmp_path)
    private, true = numbers(r"median: (\S+) m", text)
    assert private == pytest.approx(true, abs=7)
    assert "Private at epsilon 1" in text
