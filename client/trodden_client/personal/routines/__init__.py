"""A person's goals, legs and modes, learned from an unlabelled log and followed fix by fix."""

from trodden_client.personal.routines.filter.ground import Ground
from trodden_client.personal.routines.follower import Belief, Follower
from trodden_client.personal.routines.learning import learn_routines
from trodden_client.personal.routines.model import Routines

__all__ = ["Belief", "Follower", "Ground", "Routines", "learn_routines"]
