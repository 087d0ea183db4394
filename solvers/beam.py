"""Beam search from left to right. A policy proposes the pieces, and the judge is asked only for scores."""

import math

import torch

from xentgym.lm.model import LanguageModel
from xentgym.lm.packing import token_states
from xentgym.solvers.alphabet import alphabet_of
from xentgym.solvers.search import Search, Steps, with_move
from xentgym.solvers.trials import Attempt, Play, Trial

_PIECES_FOR_EACH_BEAM = 16  # a beam is added only when each can try this many


def beam(search: Search, policy: LanguageModel) -> Steps:
    beams, number = [search.best], 0
    while beams := [trial for trial in beams if number < len(trial.play)]:
        if number in search.own_moves(beams[0]):
            length = alphabet_of(policy, beams[0].turns[number].legal).length
            elicits = search.goal.map.program.move_count
            share = search.left // max(1, elicits - number)
            finished: list[Trial] = []
            for grown in range(length):
                tries = max(1, share // (length - grown))
                plays = _extensions(policy, beams, number, grown, tries)
                if not plays:
                    break
                results = yield [Attempt(play) for play in plays]
                share -= len(plays)
                width = max(1, math.isqrt(tries // _PIECES_FOR_EACH_BEAM))
                beams = _best([each.trial for each in results], width)
                finished = _best(finished + beams, width)  # a move may be best before it is full
            beams = finished or beams
        number += 1


def _best(trials: list[Trial], count: int) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.rank, reverse=True)[:count]


@torch.no_grad()
def _extensions(policy: LanguageModel, beams: list[Trial], number: int, grown: int, tries: int) -> list[Play]:
    """Each beam's move, cut to `grown` pieces, with the pieces that the policy would write next."""
    tokenizer, plays = policy.tokenizer, []
    moves = [trial.play[number][:grown] for trial in beams]
    prompts = [
        tokenizer.prompt(trial.turns[number].observation) + tokenizer.encode("".join(move))
        for trial, move in zip(beams, moves, strict=True)
    ]
    logits = policy.logits(token_states(policy, [(prompt, (0,)) for prompt in prompts]))
    each = max(1, tries // len(beams))
    for trial, move, row in zip(beams, moves, logits, strict=True):
        alphabet = alphabet_of(policy, trial.turns[number].legal)
        longer = ((*move, piece) for piece in alphabet.ranked(alphabet.select(row), 8 * each + 64))
        plays += [with_move(trial.play, number, new) for new in filter(alphabet.admits, longer)][:each]
    return plays
