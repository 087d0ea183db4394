"""Supervised fine-tuning on hints. Run it: `python train/sft.py --hints FILE`."""

from dataclasses import replace
from typing import Any

from torch import Tensor
from trl import SFTTrainer  # type: ignore[attr-defined]

from xentgym.train.base import Material
from xentgym.train.command import run_script
from xentgym.train.imitation import target_logprobs
from xentgym.train.lessons import demonstrate_hints, read_lessons
from xentgym.train.offline import HintTrainer, check_some


class SFT(HintTrainer, SFTTrainer):
    algorithm = "sft"

    @classmethod
    def gather(cls, settings: Any) -> Material:
        material = read_lessons(settings)
        examples = [(shown,) for shown in demonstrate_hints(material.source) if any(m for _, m in shown)]
        check_some(examples, "only passes")
        return replace(material, source=examples)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        self.set_modes(self.args.activation_checkpointing)
        measured = target_logprobs(self.policy, self.targets(inputs, 0))
        return self.trl_loss(measured, {"attention_mask": measured[2]})


if __name__ == "__main__":
    run_script("sft")
