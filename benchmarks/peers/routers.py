"""The routing peers, called in the environment that `make bench` builds for them.

Places go in as rows of latitude and longitude, as for our planner. A route comes back as rows of
longitude and latitude, and has no rows where the engine finds none.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.figures import ROOT
from trodden_sim.runtime.loopback import free_address

PYTHON = ROOT / "build" / "peers" / "bin" / "python"
DATASETS = ROOT / "build" / "peer-maps"
WORKER = Path(__file__).with_name("peer_worker.py")
LOCK = Path(__file__).with_name("peers.lock")


class _Engine:
    def routes(self, origins, destinations):
        answers = self._answers(_pairs(origins, destinations))
        return [np.array(line, dtype=float).reshape(-1, 2) for line, _ in answers]

    def durations_s(self, origins, destinations):
        """NaN where it finds no route."""
        return np.array([each for _, each in self._answers(_pairs(origins, destinations))], float)


class Osrm(_Engine):
    """The car profile on a multi-level Dijkstra dataset or, only for `serving`, on "ch".

    `segment_speeds` and `turn_penalties` are CSV files as `osrm-customize` reads them.
    """

    def __init__(self, osm, *, segment_speeds=None, turn_penalties=None, algorithm="mld"):
        self._algorithm = algorithm
        given = {"--segment-speed-file": segment_speeds, "--turn-penalty-file": turn_penalties}
        files = {option: file for option, file in given.items() if file}

        def build(folder):
            # OSRM writes its files beside its input, and names them after it.
            copy = shutil.copy(osm, folder / f"map{_osm_suffix(osm)}")
            options = [word for option in files.items() for word in option]
            dataset = folder / "map.osrm"
            _ask(
                "build_osrm",
                osm=copy,
                dataset=dataset,
                customize_options=options,
                algorithm=algorithm,
            )

        self._dataset = _cached(f"osrm-{algorithm}", {"osm": osm, **files}, build) / "map.osrm"

    @classmethod
    def built_by(cls, commands, folder):
        """The dataset map.osrm that some shell commands make in a folder."""
        _ask("run_osrm_tools", commands=commands, folder=folder)
        engine = cls.__new__(cls)
        engine._dataset, engine._algorithm = folder / "map.osrm", "mld"
        return engine

    def _answers(self, pairs):
        return _ask("route_osrm", dataset=self._dataset, pairs=pairs)

    @contextmanager
    def serving(self):
        """The address and the process id of `osrm-routed`, on one thread."""
        host, port = free_address().rsplit(":", 1)
        tool = next(PYTHON.parents[1].glob("lib/*/site-packages/osrm/bin/osrm-routed"))
        options = ["--algorithm", self._algorithm, "--threads", "1", "--ip", host, "--port", port]
        options += ["--max-table-size", "5000"]
        quiet = {"DISABLE_ACCESS_LOGGING": "1"}
        with subprocess.Popen(
            [tool, self._dataset, *options], stdout=subprocess.PIPE, env=quiet
        ) as process:
            try:
                next(line for line in process.stdout if b"waiting for requests" in line)
                yield f"http://{host}:{port}", process.pid
            finally:
                process.terminate()

    def match(self, traces):
        """Map-match traces, each with rows of longitude, latitude, seconds and radius in metres.

        OSRM takes the radius for a standard deviation, and looks three times as far. A trace gives
        a list of pieces, a piece has a leg for each step between fixes, and a leg lists OSM nodes.
        """
        return _ask("match_osrm", dataset=self._dataset, traces=[each.tolist() for each in traces])


class Valhalla(_Engine):
    """The `auto` costing with its default options."""

    def __init__(self, osm):
        self._folder = _cached(
            "valhalla", {"osm": osm}, lambda folder: _ask("build_valhalla", osm=osm, folder=folder)
        )

    def _answers(self, pairs):
        return _ask("route_valhalla", folder=self._folder, pairs=pairs)


def ask_graph_peer(job, **arrays):
    """The answer of a job in `graph_worker.py`."""
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder) / "request.npz", Path(folder) / "answer.npz"
        np.savez(request, **arrays)
        _in_peers_environment(WORKER.with_name("graph_worker.py"), job, request, answer)
        return dict(np.load(answer))


def version(package):
    """The pinned version of one of the peers' packages."""
    return dict(line.split("==") for line in LOCK.read_text().split() if "==" in line)[package]


def _cached(engine, inputs, build):
    """The folder that `build` fills, named by the contents of all that decides it."""
    digest = hashlib.sha256()
    for role, file in {"lock": LOCK, "worker": WORKER, **inputs}.items():
        digest.update(role.encode() + Path(file).read_bytes())
    folder = DATASETS / f"{engine}-{digest.hexdigest()[:16]}"
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / "ready").touch()
    return folder


def _ask(job, **arguments):
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer.json"
        _in_peers_environment(WORKER, job, answer, request=json.dumps(arguments, default=str))
        return json.loads(answer.read_text())


def _in_peers_environment(script, job, *files, request=""):
    if not PYTHON.exists():
        sys.exit("The peers are not installed. Run `make build/peers/ready`.")
    # Isolated, so that our PYTHONPATH does not reach the other interpreter.
    command = [PYTHON, "-I", script, job, *files]
    done = subprocess.run(command, input=request, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{job} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


def _osm_suffix(osm):
    suffix = Path(osm).suffix
    return suffix if suffix == ".osm" else f".osm{suffix}"


def _pairs(origins, destinations):
    return np.stack([origins, destinations], axis=1)[:, :, ::-1].tolist()
