"""Best of N from a policy."""

from xentgym.play.policy import Policy
from xentgym.solvers.search import Search, Steps
from xentgym.solvers.trials import Attempt

_AT_ONCE = 16  # on each map; that many replies share a prompt's cache


def sample(search: Search, policy: Policy) -> Steps:
    """Other players' moves stand as far as this player's first, and the policy writes all the rest."""
    while search.left:
        first = min(search.own_moves(search.best), default=0)
        yield [
            Attempt(search.best.play[:first], policy=policy, seed=search.generator.getrandbits(48))
            for _ in range(_AT_ONCE)
        ]
