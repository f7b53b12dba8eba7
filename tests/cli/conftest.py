import json
import shutil

import pytest

from support.processes import process


@pytest.fixture(scope="session")
def trained(once):
    """A folder with a town and a private run, and what training printed."""

    def train(folder):
        process("generate --out town --blocks 10 --people 150 --trips 4", folder)
        (folder / "quick.toml").write_text("rounds = 6\nepsilon = 0.5\n")
        inputs = "--map town/town.osm.pbf --tracks town/tracks.parquet --config quick.toml"
        printed = process(f"simulate {inputs} --out run --epsilon 4 --holdout 0.2 --json", folder)
        (folder / "printed.json").write_text(printed)

    folder = once("trained", train)
    return folder, json.loads((folder / "printed.json").read_text())


@pytest.fixture
def trodden(trained, tmp_path, monkeypatch, in_process):
    """Runs a command in this process, in a copy of the trained folder."""
    monkeypatch.chdir(shutil.copytree(trained[0], tmp_path / "copy"))
    return in_process
