import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from support.vector_rounds import plan
from trodden.errors import InputError, ProtocolError
from trodden_client.ledger import Ledger, begin_ledger

HERE = Path(__file__).parent
ENVIRONMENT = {"PYTHONPATH": str(HERE.parent), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RACER = """
import sys
from pathlib import Path
from support.vector_rounds import plan
from trodden.errors import ProtocolError
from trodden_client.ledger import Ledger
print("ready", flush=True)
sys.stdin.readline()
ledger = Ledger.open(Path(sys.argv[1]), 50 / 128)
for number in range(40):
    for run in ("a", sys.argv[2]):
        try:
            ledger.charge(plan(run=run * 32, round=number))
            print(run * 32, number)
        except ProtocolError:
            pass
"""


def test_charges_and_the_newest_roster_outlast_a_restart(tmp_path):
    path = tmp_path / "my ledger?.sqlite"
    begin_ledger(path)
    before = Ledger.open(path, 2 / 128)
    before.charge(plan())
    before.newest_roster(b"operator", 2**64 - 1)
    after = Ledger.open(path, 2 / 128)
    with pytest.raises(ProtocolError, match="answered before"):
        after.charge(plan())
    after.charge(plan(run="1" * 32))
    with pytest.raises(ProtocolError, match="budget that is left"):
        after.charge(plan(run="2" * 32))
    assert (after.newest_roster(b"operator", 5), after.newest_roster(b"another")) == (2**64 - 1, 0)
    assert path.stat().st_mode & 0o777 == 0o600


def test_two_processes_never_pass_the_budget_or_answer_one_round_twice(tmp_path):
    path = tmp_path / "my ledger?.sqlite"
    begin_ledger(path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [
        subprocess.Popen(
            [sys.executable, "-c", RACER, path, run], env=os.environ | ENVIRONMENT, **pipes
        )
        for run in "bc"
    ]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 2
    for racer in racers:
        print(file=racer.stdin, flush=True)
    granted = [line for racer in racers for line in racer.communicate()[0].splitlines()]
    assert [racer.returncode for racer in racers] == [0, 0]
    assert len(granted) == 50
    assert sorted(granted) == sorted(f"{c.run} {c.round}" for c in Ledger.open(path, 1).charges())


@pytest.mark.parametrize(("kind", "replies"), [("plain", 1), ("masked", 4)])
def test_killing_a_device_at_any_line_leaves_nothing_sent_uncharged(tmp_path, kind, replies):
    command = [sys.executable, HERE / "killed_device.py", tmp_path, kind]
    outcomes = json.loads(subprocess.check_output(command, env=os.environ | ENVIRONMENT))
    # Each pair is (replies sent, charges): the charge comes first, and every stage was reached.
    assert set(map(tuple, outcomes)) == {(0, 0), *((sent, 1) for sent in range(replies + 1))}


def test_a_damaged_or_later_ledger_is_refused_and_left_alone(tmp_path):
    damaged, later = tmp_path / "damaged", tmp_path / "later"
    damaged.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="would forget what was spent"):
        Ledger.open(damaged, 1)
    assert damaged.read_bytes() == b"not a database" * 100
    sqlite3.connect(later).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="later Trodden"):
        Ledger.open(later, 1)


def test_a_lost_or_emptied_ledger_is_not_begun_again(tmp_path):
    path = tmp_path / "ledger"
    with pytest.raises(InputError, match="would forget what was spent"):
        Ledger.open(path, 1)
    path.touch()
    for attempt in (lambda: Ledger.open(path, 1), lambda: begin_ledger(path)):
        with pytest.raises(InputError, match="would forget what was spent"):
            attempt()
