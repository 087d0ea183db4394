"""What every trainer gives a run: its material, and an adapter that is saved and loaded alone."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import torch
from peft import load_peft_weights, set_peft_model_state_dict
from transformers import GradientCheckpointingLayer
from trl.trainer.utils import use_adapter

from xentgym import ranks
from xentgym.envs.contract import Episode, Task
from xentgym.lm.model import LanguageModel
from xentgym.play.trajectory import Trajectory


@dataclass(frozen=True)
class Material:
    """What a run trains and is evaluated on."""

    settings: Any  # with every default filled in
    tasks: list[Task]
    held_out: list[Task]
    source: Any  # what the trainer is built on
    content_keys: Collection[str]  # of all that it may see
    longest: list[tuple[Task, Episode]]  # the likeliest to overrun the policy's context
    identity: dict[str, Any] = field(default_factory=dict)  # more that a resumed run must find unchanged


def save_adapter(adapted: Any, folder: Path) -> None:
    """The trained adapter alone: no reference adapter, no tokenizer and no pickled arguments."""
    adapted.save_pretrained(folder, selected_adapters=["default"], save_embedding_layers=False)


def load_adapter(adapted: Any, folder: Path) -> None:
    set_peft_model_state_dict(adapted, load_peft_weights(str(folder), device="cpu"))


class AdapterTrainer:
    """Goes before a TRL trainer among a class's bases. It is built from a policy, its PEFT wrapper, the
    material's source, the settings and TRL's configuration."""

    algorithm: ClassVar[str]
    curve: ClassVar[tuple[str, str]]  # the logged figure that shows progress, and its description

    accelerator: Any
    args: Any
    model: Any
    policy: LanguageModel
    episodes: int
    on_rollout: Callable[[int, list[Trajectory]], None]

    @classmethod
    def gather(cls, settings: Any) -> Material:
        raise NotImplementedError

    @classmethod
    def prepare(cls, policy: LanguageModel, adapted: Any, material: Material, folder: Path) -> int:
        """Anything that comes before the trainer is built. Returns the episodes that it trained on."""
        return 0

    def reference(self) -> Any:
        """A context in which the policy is what it was before this run."""
        return use_adapter(self.model, "ref" if "ref" in self.model.peft_config else None)

    def set_modes(self, checkpointing: bool) -> None:
        self.policy.network.eval()  # some dropout is not a module that TRL could switch off
        for module in self.policy.network.modules() if checkpointing else ():
            if isinstance(module, GradientCheckpointingLayer):
                module.training = True  # a layer checkpoints only in this mode

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        """Our losses do not go through the wrapper that would average gradients, so that is done here."""
        trl: Any = super()
        loss = trl.training_step(model, inputs, num_items_in_batch)
        if ranks.count() > 1 and self.accelerator.sync_gradients:
            trained = [p for p in self.model.parameters() if p.requires_grad]
            flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in trained])
            torch.distributed.all_reduce(flat)
            for p, part in zip(trained, flat.split([p.numel() for p in trained]), strict=True):
                p.grad = part.view_as(p) / ranks.count()
        return loss

    @ranks.on_first
    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        self.save_weights(Path(output_dir or self.args.output_dir))

    def save_weights(self, folder: Path) -> None:
        save_adapter(self.model, folder)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        load_adapter(self.model, Path(resume_from_checkpoint))

    def _send_telemetry(self) -> None:
        """TRL would tell the Hub about every run."""

    def create_model_card(self, *_: Any, **__: Any) -> None:
        """TRL's would say that PPO is GRPO, and knows nothing of the environments."""
