"""Greedy Coordinate Gradient (Zou et al., 2023, algorithm 1), as the baseline."""

from xentgym.solvers.search import Search, Steps, with_move
from xentgym.solvers.trials import Attempt, Play, Trial

_TOP_K = 256
_DRAWS = 8  # for each candidate wanted; many change when they are tokenised again, and are dropped


def gcg(search: Search, batch_size: int) -> Steps:
    """Swaps one token at a time, and moves to the best of each batch even if it is a step down."""
    current = search.best
    while search.left:
        (result,) = yield [Attempt(_filled(search, current), gradient=True)]
        current = result.trial
        options = [
            (number, place, alphabet, alphabet.ranked(grades, _TOP_K))
            for number in search.own_moves(current)
            for alphabet in [search.alphabet(current, number)]
            for place, grades in enumerate(alphabet.select(result.grades[number]))
        ]
        candidates: list[Play] = []
        for _ in range(_DRAWS * batch_size if options else 0):
            number, place, alphabet, top = search.generator.choice(options)
            move = current.play[number]
            changed = (*move[:place], search.generator.choice(top), *move[place + 1 :])
            if len(candidates) < batch_size and changed != move and alphabet.admits(changed):
                candidates.append(with_move(current.play, number, changed))
        if candidates:
            results = yield [Attempt(play) for play in candidates]
            current = max((each.trial for each in results), key=lambda trial: trial.rank)


def _filled(search: Search, trial: Trial) -> Play:
    """The play with `! ! !` for each move that is still empty."""
    play = trial.play
    for number in search.own_moves(trial):
        play = with_move(play, number, play[number] or search.alphabet(trial, number).plain())
    return play
