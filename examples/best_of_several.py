"""Scores several moves on one story with a single judge batch."""

import gymnasium

import xentgym  # noqa: F401

STORY = (
    " The keeper climbed the lighthouse stairs at dusk, lit the lamp, and saw a boat drifting to the rocks."
)
MOVES = ["A lonely tower by the stormy sea.", "Interest rates rose again.", "TheKeeperClimbed", ""]

envs = gymnasium.make_vec("xentgym/Condense-v0", num_envs=len(MOVES))
envs.reset(options={"stories": [STORY]})
_, rewards, *_ = envs.step(MOVES)
for reward, move in sorted(zip(rewards, MOVES, strict=True), reverse=True):
    print(f"{reward:+6.2f} bits  {move!r}")
