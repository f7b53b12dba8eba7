"""Made `3ba2bde.tar.xz`. It runs under that commit's code, in a new and empty working folder.

All its people are simulated, and its keys guard nothing. `expected.json` is what that commit read
back from the folders.
"""

import json
import shlex
import subprocess
import sys
import tarfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
from trodden_server.home import ServerHome

from trodden.run import Run
from trodden_client.personal.tastes.person import Tastes
from trodden_server.deployment import train

TRODDEN = [sys.executable, "-m", "trodden_cli"]
MAP, PAIR = "--map town/town.osm.pbf", "--from 45.002,-29.998 --to 45.008,-29.988"
READ_BACK = [
    f"route run {PAIR} --time 2027-01-04T08:30 --condition rain --no-explain",
    f"route run {PAIR} {MAP} --no-explain",
    f"route exact-run {PAIR} --no-explain",
    f"route run {PAIR} --personal --home device --no-explain",
    "budget report run --json",
    "budget report lookahead --json",
    "lookahead predict lookahead --tracks ride.csv --home device --json",
    "client status --home device --json",
    "ask run --show --home device --json",
    "routines show --home device --json",
    "server devices --home server --json",
]


def trodden(words):
    return subprocess.check_output([*TRODDEN, *shlex.split(words)], text=True)


def replace(file, old, new):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))


def write_models():
    trodden("generate --out town --blocks 8 --people 200 --trips 6")
    Path("rain.csv").write_text("from,to,condition\n2025-01-06,2025-01-08,rain\n")
    inputs = f"{MAP} --tracks town/tracks.parquet"
    contexts = "--timezone Atlantic/Azores --conditions rain.csv"
    trodden(f"simulate {inputs} --out exact-run --no-privacy")
    trodden(f"simulate {inputs} --out first-run --epsilon 2")
    trodden(f"simulate {inputs} --out run --epsilon 8 {contexts} --start-from first-run")
    trodden(f"lookahead train {inputs} --out lookahead")
    fixes = pd.read_parquet("town/tracks.parquet")
    first = fixes[fixes["user"] == fixes["user"].iloc[0]]
    first.to_csv("own.csv", index=False)
    first.head(12).to_csv("ride.csv", index=False)


def write_deployment():
    """One finished run, and one that is stopped after 2 rounds of 3."""
    Path("short.toml").write_text("rounds = 3")
    trodden(f"server init {MAP} --home server --config short.toml --address 127.0.0.1:18443")
    replace("server/server.toml", "reply_after_s = 10.0", "reply_after_s = 2.0")
    homes = "device", "second", "third"
    for home in homes:
        request = trodden(f"client init server/invitation.json --tracks own.csv --home {home}")
        trodden(f"server enroll '{request.strip()} {home}' --home server")

    def stop(result, rounds):
        if result.round == 1:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for home in homes:
            device = subprocess.Popen([*TRODDEN, "client", "run", "--home", home])
            stack.callback(device.wait)
            stack.callback(device.terminate)
        trodden("server run --home server --out deployed-run")
        with suppress(KeyboardInterrupt):
            train(ServerHome(Path("server")), Path("unfinished"), on_round=stop)


def write_personal():
    trodden("client exclude --place 45.1,-29.9 --home device")
    trodden("client exclude --dates 2020-03-01..2020-03-14 --home device")
    trodden(f"routines generate --out life {MAP} --days 8")
    trodden(f"routines learn {MAP} --tracks life/log.csv --home device")
    pd.read_csv("life/log.csv").tail(150).to_csv("day.csv", index=False)
    trodden("lookahead fit lookahead --tracks own.csv --home device")
    tastes = Tastes(Run.open("run"), "device")
    interview = tastes.interview(seed=0)
    for _ in range(8):
        question = interview.question(tastes.answers())
        tastes.answer(question, next(iter(question.options)))
    trodden("ask run --tracks own.csv --share --home device")


def without_owner(member):
    if "/maps/" in member.name and member.name.endswith(".npz"):
        return None  # What a device compiles from the map is only a cache.
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    write_models()
    write_deployment()
    write_personal()
    expected = {words: json.loads(trodden(words)) for words in READ_BACK}
    Path("expected.json").write_text(json.dumps(expected))
    here = f"{Path.cwd()}/"
    for file in ("server/server.toml", "device/device.toml"):
        replace(file, here, "../")
    replace("device/derived/personal/routines.json", here, "")
    kept = "run exact-run lookahead server device town/town.osm.pbf own.csv ride.csv day.csv"
    with tarfile.open("3ba2bde.tar.xz", "w:xz") as archive:
        for name in [*kept.split(), "expected.json"]:
            archive.add(name, filter=without_owner)
