"""A map compiled for one mode: its file format, and the cache that holds it by content."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from trodden.arrays import Ints
from trodden.errors import InputError, expect
from trodden.io.archives import damaged, read_arrays, write_arrays
from trodden.io.cache import cache_root, made_once
from trodden.io.files import file_digest, source_digest
from trodden.irl.costs import Costs
from trodden.roads.boxes import Box
from trodden.roads.layers import Layers
from trodden.roads.network import BoxTree, Edges, Roads, Segments, Turns
from trodden.roads.profile import Profile, load_profile
from trodden.roads.restrictions import Restrictions, Rule
from trodden.roads.way_index import WayIndex
from trodden.routing.hierarchy import Hierarchy, build_hierarchy
from trodden.routing.router import Router, routers_for

if TYPE_CHECKING:
    import networkx

type MapSource = str | Path | networkx.Graph[Any]
# Format 2 had no rules. Format 1 also held the tail of each link, and had floats for the features
# of turns.
MAP_FORMAT = 3
_GROUPS = Segments, Edges, Turns, BoxTree, Hierarchy


@dataclass(frozen=True)
class Map:
    """A road network and the hierarchy that routes on it. All of it is public."""

    roads: Roads
    hierarchy: Hierarchy
    fetched_box: Box | None = None  # If it was opened from a file that `map fetch` wrote
    # Makes one router at a time, which is slower and needs an eighth of the memory meanwhile.
    is_frugal: bool = False
    # Names the files and the code that `open_map` made it from. `replace` does not copy it.
    source_key: str = field(default="", init=False, compare=False)

    def router(self, costs: Costs, regime: bytes | None = None) -> Router:
        """For one set of costs. Without a regime, whatever is open at some time is open."""
        return self.routers([costs], regime)[0]

    def routers(self, costs: Iterable[Costs], regime: bytes | None = None) -> list[Router]:
        """One for each set of costs. Several are made almost as fast as one."""
        return routers_for(self.roads, self.hierarchy, costs, regime, in_turn=self.is_frugal)

    def save(self, path: Path) -> None:
        """Write one NumPy archive of plain arrays."""
        roads = self.roads
        arrays: dict[str, Any] = {
            f"{type(group).__name__}.{name}": array
            for group in (
                roads.segments,
                roads.edges,
                roads.turns,
                roads.boxes,
                roads.restrictions,
                self.hierarchy,
            )
            for name, array in group._asdict().items()
        }
        arrays |= {
            "profile": roads.profile.model_dump_json(),
            "names": json.dumps(roads.names).encode(),
            "rules": json.dumps(roads.rules).encode(),
        }
        write_arrays(path, {"format": MAP_FORMAT} | arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote. A large map is read as it is used."""
        archive = read_arrays(path)
        try:
            if archive["format"] not in (1, 2, MAP_FORMAT):
                raise InputError(f"{path} was written by a later Trodden. Upgrade to read it.")
            profile = Profile.model_validate_json(archive["profile"].item())
            names = json.loads(archive["names"].item())
            rules, restrictions = [], Restrictions()
            if archive["format"] > 2:
                rules = json.loads(archive["rules"].item())
                restrictions = Restrictions._make(
                    archive[f"Restrictions.{name}"] for name in Restrictions._fields
                )
            groups: list[Any] = [
                group(*(archive[f"{group.__name__}.{name}"] for name in group._fields))
                for group in _GROUPS
            ]
        except (KeyError, ValueError) as error:
            raise damaged(path, error) from error
        segments, edges, turns, boxes, hierarchy = groups
        turns = turns._replace(features=turns.features.astype("i1", copy=False))
        roads = Roads(profile, segments, edges, turns, boxes, names, restrictions=restrictions)
        return cls(replace(roads, rules=tuple(map(Rule.from_json, rules))), hierarchy)


def compile_map(source: MapSource, profile: Profile, layers: Layers = Layers()) -> Map:
    """Build a map, whether or not the cache has it."""
    # Imported here so that routing on a compiled map starts sooner.
    from trodden.roads.sources import read_roads

    roads = read_roads(source, profile, layers)
    return Map(roads, build_hierarchy(roads))


def open_map(
    source: MapSource, mode: str | Path | Profile = "car", layers: Layers = Layers()
) -> Map:
    """The map of a file or a networkx graph. A file is compiled on first use and then cached."""
    expect(mode, (str, Path, Profile), "mode", "a mode's name or a profile's path")
    expect(layers, Layers, "layers", "a Layers")
    profile = mode if isinstance(mode, Profile) else load_profile(mode)
    if not isinstance(source, str | Path):
        from networkx import Graph

        expect(source, Graph, "source", "the path of a map or a networkx graph")
        return compile_map(source, profile, layers)
    if not (path := Path(source)).is_file():
        raise InputError(f"There is no map file {path}. Give an OpenStreetMap extract.")
    key = _cache_key(path, profile, layers)
    compiled = _cached(f"{key}.npz", Map, lambda: compile_map(path, profile, layers))
    from trodden.roads.osm.writer import fetched_box

    opened = replace(compiled, fetched_box=fetched_box(path))
    object.__setattr__(opened, "source_key", key)
    return opened


class MapInParts:
    """A map file that is read and indexed, but compiled only a part at a time."""

    def __init__(self, path: Path, profile: Profile, layers: Layers = Layers()) -> None:
        from trodden.roads.sources import read_columns, read_extract

        self._elevation, self._columns = layers.files()["elevation"], read_columns(layers)
        self.index = _cached(
            f"{_cache_key(path, profile, layers)}.ways.npz",
            WayIndex,
            lambda: WayIndex.of(read_extract(path, profile, layers, self._columns)),
        )

    def compile(self, runs: Ints) -> Map:
        """The map of some of the index's runs. It is never stored."""
        from trodden.roads.build import build_roads

        roads = build_roads(self.index.part(runs), self._elevation, self._columns)
        return Map(roads, build_hierarchy(roads, hurry=True))


def _cached[Stored: (Map, WayIndex)](
    name: str, kind: type[Stored], make: Callable[[], Stored]
) -> Stored:
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return made_once(cache_folder() / name, kind.load, make, kind.save)


def cache_folder() -> Path:
    """Where compiled maps are kept. It holds nothing derived from tracks."""
    return cache_root() / "maps"


def _cache_key(path: Path, profile: Profile, layers: Layers) -> str:
    """All that decides the result: the files, the profile and the code that compiles."""
    package = Path(__file__).parent
    code = [
        *package.glob("roads/**/*.py"),
        *package.glob("roads/osm/*.toml"),
        *package.glob("io/tables/*.py"),
        package / "routing/hierarchy.py",
    ]
    # An HGT tile's name says where it is.
    added = [
        (layer, file.name, file_digest(file))
        for layer, files in layers.files().items()
        for file in files
    ]
    facts = MAP_FORMAT, file_digest(path), added, profile.fingerprint, source_digest(code)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
