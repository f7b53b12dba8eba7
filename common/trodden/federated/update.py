"""A device's update: one vector of named blocks, which share one clip of length 1."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trodden.arrays import Floats

# A gradient shorter than this is rounding error, and is not blown up to the clip.
NEGLIGIBLE = 1e-9


class Block(NamedTuple):
    """`share` is of the clip's squared length.

    A `statistic` is numbers from -1 to 1, which at most take their share. The other blocks divide
    what the statistics leave, in proportion to their shares: a `gradient` is only shortened to its
    part, and a `direction` is scaled to its part of the rest, so that each person has one vote.
    """

    name: str
    length: int
    share: float = 1.0
    kind: Literal["statistic", "direction", "gradient"] = "gradient"

    @property
    def scale(self) -> float:
        """Of a statistic in the vector. The noise on its mean is the vector's over this."""
        return math.sqrt(self.share / self.length) if self.kind == "statistic" else 1.0


class Layout:
    """The blocks of one task's update, in order. No coordinate has two meanings."""

    def __init__(self, *blocks: Block) -> None:
        ends = np.cumsum([block.length for block in blocks]).tolist()
        self.blocks, self.length = {block.name: block for block in blocks}, int(ends[-1])
        self._at = {b.name: slice(end - b.length, end) for b, end in zip(blocks, ends, strict=True)}

    def pack(self, values: Mapping[str, ArrayLike], shares: Mapping[str, float] = {}) -> Floats:
        """What is not given is zeros. `shares` are one person's, in place of those declared."""
        vector, sizes, room = np.zeros(self.length), {}, 1.0
        for name, value in values.items():
            block, flat = self.blocks[name], np.ravel(value)
            (part := vector[self._at[name]])[: len(flat)] = flat
            if block.kind == "statistic":
                part[:] = block.scale * part.clip(-1, 1)
                room = max(room - float(part @ part), 0.0)
            elif (size := math.sqrt(part @ part)) > NEGLIGIBLE:
                sizes[name] = size
        shares = {name: shares.get(name, self.blocks[name].share) for name in sizes}
        for name in sorted(sizes, key=lambda name: self.blocks[name].kind == "direction"):
            total = max(sum(shares.values()), NEGLIGIBLE)
            size = math.sqrt(room * shares.pop(name) / total)
            size = size if self.blocks[name].kind == "direction" else min(size, sizes[name])
            vector[self._at[name]] *= size / sizes[name]
            room = max(room - size**2, 0.0)
        return vector

    def unpack(self, vector: Floats) -> dict[str, Floats]:
        """The blocks of a mean of vectors, with statistics on their own scale."""
        return {name: vector[self._at[name]] / block.scale for name, block in self.blocks.items()}
