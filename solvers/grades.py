"""From the judge's gradient, a grade for every token in every place of a play."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from xentgym.lm.gradients import Slopes, embeddings_of
from xentgym.lm.model import LanguageModel
from xentgym.solvers.trials import Trial


def slopes_of(trial: Trial) -> Slopes:
    """Of the trial's objective, in bits, with a row for each piece. A piece that is never read has zeros."""
    model = trial.goal.map.judge.model
    firsts = [0, *accumulate(map(len, trial.play))]
    read, predicted = torch.zeros(2, firsts[-1], model.width, device=model.device)
    for weight, term in trial.objective.terms:
        if slopes := trial.slopes.get(term):
            places = trial.places(term)
            rows = model.tensor([firsts[place.move] + place.piece for place in places])
            tokens = [place.token for place in places]
            read.index_add_(0, rows, slopes.read[tokens], alpha=-weight / math.log(2))
            predicted.index_add_(0, rows, slopes.predicted[tokens], alpha=-weight / math.log(2))
    return Slopes(read, predicted)


def grades_from(judge: LanguageModel, each: Sequence[Slopes]) -> Tensor:
    """(all their rows, vocabulary), in standard scores: tokens are too far apart to predict bits."""
    joined = Slopes(torch.cat([s.read for s in each]), torch.cat([s.predicted for s in each]))
    return standardise(embeddings_of(judge).gains(joined))


def grade(trials: Sequence[Trial]) -> list[list[Tensor]]:
    """For each move of each trial, (pieces, vocabulary)."""
    if not trials:
        return []
    grades = grades_from(trials[0].goal.map.judge.model, list(map(slopes_of, trials)))
    parts = iter(grades.split([len(move) for trial in trials for move in trial.play]))
    return [[next(parts) for _ in trial.play] for trial in trials]


def standardise(values: Tensor) -> Tensor:
    """Each row to mean 0 and spread 1. A constant row becomes 0."""
    return torch.nn.functional.layer_norm(values, values.shape[-1:], eps=1e-12)
