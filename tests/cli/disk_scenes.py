"""Commands on real disks that are full or read-only. `test_outputs.py` gives it its own mounts."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import trodden
from trodden_cli.main import main
from trodden_client.home import DeviceHome

PAIR = "--from 45.002,-29.998 --to 45.008,-29.988"
TRAIN = "simulate --map town/town.osm.pbf --tracks own.csv --trust local"


def run(words):
    """The exit code, and the last line of stderr."""
    sys.argv = ["trodden", *words.split()]
    with contextlib.redirect_stderr(io.StringIO()) as notices:
        try:
            main()
        except SystemExit as ending:
            return ending.code, notices.getvalue().strip().rpartition("\n")[2]


def mount(words):
    subprocess.run(["mount", *words.split()], check=True)


def small_disk():
    Path("disk").mkdir()
    mount("-t tmpfs -o size=2m,nr_inodes=200 none disk")
    shutil.copytree("device", "disk/device")
    assert run(f"route run {PAIR} --out disk/route.gpx")[0] == 0


def fill(*, inodes):
    with contextlib.suppress(OSError), Path("disk/filler").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    with contextlib.suppress(OSError):
        for number in range(1000 * inodes):
            Path(f"disk/{number}").touch()


def assert_refused(cause, *more):
    before = {file: file.read_bytes() for file in Path("disk").rglob("*") if file.is_file()}
    for words in (
        f"route run {PAIR} --alternatives 2 --out disk/route.gpx",
        "report run --out disk/report.html",
        "export run --to osrm --out disk/osrm",
        "generate --out disk/town --blocks 6 --people 2",
        f"{TRAIN} --out disk/run",
        "client exclude --place 1,2 --home disk/device",
        "client init server/invitation.json --home disk/second",
        "server init --map town/town.osm.pbf --home disk/server",
        *more,
    ):
        code, message = run(words)
        assert (code, cause in message) == (2, True), (words, message)
    assert before == {file: file.read_bytes() for file in Path("disk").rglob("*") if file.is_file()}
    assert run("client status --home disk/device")[0] == 0


def full():
    small_disk()
    assert run("client init server/invitation.json --home disk/new")[0] == 0
    fill(inodes=False)
    assert_refused("the disk is full")
    os.environ["TRODDEN_DATA"] = "disk/data"
    assert "the disk is full" in run(f"{TRAIN} --out elsewhere")[1]
    for folder, inodes in (("device", False), ("new", True)):
        fill(inodes=inodes)
        home = DeviceHome(f"disk/{folder}")
        for control in ("pause", "forget"):
            consent = home.consent()
            assert run(f"client {control} --home disk/{folder}")[0] == 0
            assert home.is_paused
            assert home.consent() != consent
            assert run(f"client resume --home disk/{folder}")[0] == 0
        assert (home.answers.exists(), home.personal.exists()) == (False, False)


def read_only():
    small_disk()
    route = f"route --map town/town.osm.pbf {PAIR}"
    assert run(route)[0] == 0
    mount("-o remount,ro disk")
    assert_refused("read-only", "client pause --home disk/device")
    install = Path(trodden.__file__).parent
    mount(f"--bind {install} {install}")
    mount(f"-o remount,bind,ro {install}")
    home = str(Path("disk").resolve())
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TRODDEN_CACHE"), home)
    command = [sys.executable, "-m", "trodden_cli", *route.split()]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    assert (done.returncode, b"LineString" in done.stdout) == (0, True), done.stderr


if __name__ == "__main__":
    {"full": full, "read_only": read_only}[sys.argv[1]]()
