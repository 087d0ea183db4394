"""Played episodes as tensors. A row is an episode, and its columns are the tokens that the policy sampled."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from xentgym.lm.model import LanguageModel
from xentgym.lm.packing import token_states
from xentgym.lm.sampling import Sample
from xentgym.lm.scoring import Measures, measure_policy
from xentgym.play.trajectory import Trajectory


@dataclass(frozen=True)
class Experience:
    model: LanguageModel
    trajectories: list[Trajectory]

    @cached_property
    def samples(self) -> list[Sample]:
        return [step.reply.sample for t in self.trajectories for step in t.steps if step.reply.sample]

    @cached_property
    def lengths(self) -> list[int]:
        return [sum(len(s.reply.sample.ids) for s in t.steps if s.reply.sample) for t in self.trajectories]

    def table(self, values: Tensor) -> Tensor:
        """A value for each token of each sample, as (episodes, tokens) with zeros on the right."""
        return pad_sequence(list(values.split(self.lengths)), batch_first=True)

    @cached_property
    def ids(self) -> Tensor:
        return self.model.tensor([token for drawn in self.samples for token in drawn.ids])

    @cached_property
    def mask(self) -> Tensor:
        """By length and not by id, since a real end token is often the padding token too."""
        return self.table(torch.ones_like(self.ids))

    def sampled_logprobs(self) -> Tensor:
        return self.table(self.model.tensor([value for drawn in self.samples for value in drawn.logprobs]))

    def rewards(self) -> Tensor:
        """A turn's reward stands on its last token."""
        rewards = [step.reward for trajectory in self.trajectories for step in trajectory.steps]
        spread = [
            value
            for drawn, reward in zip(self.samples, rewards, strict=True)
            for value in [0.0] * (len(drawn.ids) - 1) + [reward]
        ]
        return self.table(self.model.tensor(spread))

    def states(self) -> Tensor:
        """(tokens, width) under the present weights. Each turn follows the prompt it was sampled from."""
        return token_states(self.model, [(drawn.request.prompt, drawn.ids) for drawn in self.samples])

    def measure(self, states: Tensor, temperature: float, grades: Tensor | None = None) -> Measures:
        blocked = [mask for drawn in self.samples for mask in drawn.blocked()]
        return Measures(
            *map(self.table, measure_policy(self.model, states, self.ids, blocked, temperature, grades))
        )
