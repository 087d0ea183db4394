"""Direct Preference Optimisation (Rafailov et al., 2023) on hints.

Run it: `python train/dpo.py --hints FILE`.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from trl import DPOTrainer  # type: ignore[attr-defined]

from xentgym.train.base import Material
from xentgym.train.command import run_script
from xentgym.train.imitation import target_logprobs
from xentgym.train.lessons import Lesson, demonstrate, demonstrate_hints, read_lessons
from xentgym.train.offline import Example, HintTrainer, check_some


class DPO(HintTrainer, DPOTrainer):
    algorithm = "dpo"

    @classmethod
    def gather(cls, settings: Any) -> Material:
        material = read_lessons(settings)
        examples = _pairs(material.source, settings.pairs)
        check_some(examples, "no weaker moves")
        return replace(material, source=examples)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        plays = self.targets(inputs, 0) + self.targets(inputs, 1)
        self.set_modes(False)
        with torch.no_grad(), self.reference():
            chosen, rejected = target_logprobs(self.policy, plays)[0].sum(1).chunk(2)
        self.set_modes(self.args.activation_checkpointing)
        measured = target_logprobs(self.policy, plays)
        mask = nn.functional.pad(measured[2], (1, 0))  # TRL drops a first column, as the prompt's
        batch = {"ref_chosen_logps": chosen, "ref_rejected_logps": rejected}
        batch |= dict.fromkeys(("input_ids", "attention_mask", "completion_mask"), mask)
        self.precompute_ref_logps = True  # so that TRL reads them from the batch
        return self.trl_loss(measured, batch)


def _pairs(lessons: list[Lesson], most: int) -> list[Example]:
    """A hint's last round against each of its weakest plays. A pass is none: a policy can't play one."""
    chosen, episodes, plays = [], [], []
    for lesson, best in zip(lessons, demonstrate_hints(lessons), strict=True):
        hint = lesson.hint
        others = [other.moves for other in (*hint.runners_up, *hint.weaker) if any(other.moves)]
        for moves in others[::-1][:most]:
            if len(moves) <= len(best) and any(hint.moves[-len(moves) :]):
                chosen.append(best[-len(moves) :])
                episodes.append(lesson.start())
                plays.append(hint.moves[: -len(moves)] + moves)
    worse = demonstrate(episodes, plays)
    return [(best, shown[-len(best) :]) for best, shown in zip(chosen, worse, strict=True)]


if __name__ == "__main__":
    run_script("dpo")
