"""What PPO and GRPO share: TRL's loop and clipped loss, on our rollouts and our log-probabilities.

TRL's own log-probabilities can carry neither move masks nor a shared prompt. `tests/test_trainer.py`
checks each private method that is overridden here.
"""

import math
import random
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PrinterCallback
from trl import GRPOTrainer  # type: ignore[attr-defined]

from xentgym.envs.contract import Task
from xentgym.errors import XentgymError
from xentgym.eval.seen import WARM_START
from xentgym.lm.model import LanguageModel
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import Trajectory
from xentgym.seeds import derive_seed
from xentgym.train.base import AdapterTrainer, Material, check_one_mover
from xentgym.train.coaches import COACHES, check_coach
from xentgym.train.defaults import with_defaults
from xentgym.train.experience import Experience
from xentgym.train.settings import Settings
from xentgym.train.warm_start import warm_start

SettingsT = TypeVar("SettingsT", bound=Settings)

_NO_SPREAD = 1e-3  # scores closer than this differ only by the judge's rounding


class EnvTrainer(AdapterTrainer, GRPOTrainer, Generic[SettingsT]):
    """A subclass supplies `advantages`, and may add to the loss."""

    curve = ("reward", "Mean score of the sampled moves in each rollout")
    keeps_states = False

    @classmethod
    def gather(cls, settings: Any) -> Material:
        tasks = [settings.task(env, "train") for env in settings.env]
        held_out = [settings.task(env, settings.eval_split) for env in settings.env]
        weights = settings.weights
        if not tasks or len(weights) not in (0, len(tasks)) or not all(0 < w < math.inf for w in weights):
            raise XentgymError(
                "give --env at least one environment, and --weights a positive number for each"
            )
        for task in tasks:
            check_one_mover(task)
            check_coach(settings, task)
        keys = {key for task in tasks for key in task.content_keys()}
        settings = with_defaults(settings, tasks)
        return Material(settings, tasks, held_out, tasks, keys, [(task, task.longest()) for task in tasks])

    @classmethod
    def prepare(cls, policy: LanguageModel, adapted: Any, material: Material, folder: Path) -> int:
        if not material.settings.warm_start:
            return 0
        return warm_start(policy, adapted, material.tasks, material.settings, folder / WARM_START)

    def __init__(
        self, policy: LanguageModel, adapted: Any, tasks: list[Task], settings: SettingsT, config: Any
    ) -> None:
        self.policy, self.tasks, self.settings = policy, tasks, settings
        self.coach = COACHES[settings.hints](policy, settings)
        self.on_rollout = lambda step, trajectories: None
        self._batches: list[dict[str, Any]] = []
        batches = config.max_steps * config.gradient_accumulation_steps
        rollouts = math.ceil(batches / (config.steps_per_generation * config.num_iterations))
        self.episodes = rollouts * config.generation_batch_size
        maps = self.episodes // config.num_generations
        super().__init__(
            model=adapted,
            args=config,
            # A row only numbers a map. The number seeds everything else, so a resumed run repeats exactly.
            train_dataset=Dataset.from_dict({"prompt": list(map(str, range(maps)))}),
            processing_class=policy.tokenizer.inner,
            reward_funcs=lambda **_: [],  # TRL insists on one; the environments pay the rewards
        )
        self.remove_callback(PrinterCallback)

    def advantages(self, experience: Experience) -> dict[str, Tensor]:
        """`advantages`, and whatever `extra_loss` needs, each (episodes, tokens)."""
        raise NotImplementedError

    def extra_loss(self, states: Tensor, batch: dict[str, Any]) -> Tensor | float:
        """A mean over the batch's tokens, from their (tokens, width) states."""
        return 0.0

    def record(self, name: str, value: float) -> None:
        self._metrics["train"][name].append(value)

    def baseline_and_scale(self, trajectories: list[Trajectory]) -> tuple[Tensor, Tensor]:
        """Each (episodes, 1): the mean score on its map, and the spread that `scale_rewards` names."""
        scores = torch.tensor([t.score for t in trajectories]).view(-1, self.num_generations)
        baseline, scale = scores.mean(1, keepdim=True), scores.std(1, keepdim=True)
        if self.scale_rewards == "batch":
            # Within each environment, so that one with large rewards does not drown the others.
            owners = [trajectory.task for trajectory in trajectories[:: self.num_generations]]
            for task in set(owners):
                own = torch.tensor([owner is task for owner in owners])
                scale[own] = scale[own].square().mean().sqrt()
        scale = torch.ones_like(scale) if self.scale_rewards == "none" else scale.where(scale > _NO_SPREAD, 1)
        baseline, scale = (
            x.expand_as(scores).reshape(-1, 1).to(self.policy.device) for x in (baseline, scale)
        )
        return baseline, scale

    def _play(self, maps: list[int]) -> list[Trajectory]:
        settings, starts = self.settings, []
        for number in maps:
            generator = random.Random(derive_seed(settings.seed, "map", number))
            (task,) = generator.choices(self.tasks, settings.weights or None)
            starts.append((task, task.start(generator.getrandbits(48))))
        policy = replace(
            settings.player(self.policy),
            temperature=self.temperature,
            seed=derive_seed(settings.seed, "moves", maps[0]),
            keep_states=self.keeps_states,
        )
        trajectories = rollout(starts, self.coach.watch([episode for _, episode in starts], policy))
        self.on_rollout(self.state.global_step, trajectories)
        scores = torch.tensor([trajectory.score for trajectory in trajectories])
        self.record("reward", scores.mean().item())
        for task in self.tasks:
            if own := [trajectory.score for trajectory in trajectories if trajectory.task is task]:
                self.record(f"reward/{task.name}", sum(own) / len(own))
        no_signal = scores.view(-1, self.num_generations).std(1) <= _NO_SPREAD
        self.record("frac_reward_zero_std", no_signal.float().mean().item())
        moves = sum(len(trajectory.steps) for trajectory in trajectories)
        self.record("invalid_share", sum(trajectory.invalid_moves for trajectory in trajectories) / moves)
        return trajectories

    @torch.no_grad()
    def _collect(self, maps: list[int]) -> list[dict[str, Any]]:
        """A rollout, as batches in the form that TRL's loss reads. Episodes on one map stay together."""
        whole = Experience(self.policy, self._play(maps))
        tables = {
            "completion_ids": whole.table(whole.ids),
            "completion_mask": whole.mask,
            "old_per_token_logps": whole.sampled_logprobs(),
            **self.advantages(whole),
        }
        batches = []
        size = self.args.per_device_train_batch_size
        for start in range(0, len(maps), size):
            part = Experience(self.policy, whole.trajectories[start : start + size])
            batch: dict[str, Any] = {
                k: v[start : start + size, : max(part.lengths)] for k, v in tables.items()
            }
            batch["prompt_ids"] = batch["prompt_mask"] = part.mask[:, :0]  # prompts travel in the experience
            if self.beta:
                with self.reference():
                    batch["ref_per_token_logps"] = part.measure(part.states(), self.temperature).logprobs
            batch["hints"] = self.coach.prepare(part)
            batches.append({**batch, "experience": part, "num_items_in_batch": whole.mask.sum()})
        return batches

    def _prepare_inputs(self, generation_batch: Any) -> dict[str, Any]:
        self.set_modes(False)
        if not self._batches:
            self._step = self.state.global_step * self.args.gradient_accumulation_steps
        if self._step % (self.args.steps_per_generation * self.num_iterations) == 0:
            self._batches = self._collect([int(row["prompt"]) for row in generation_batch])
        return self._batches[int(self._step % self.args.steps_per_generation)]

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        self.set_modes(self.args.activation_checkpointing)
        experience = inputs["experience"]
        states = experience.states()
        self._current = experience.measure(states, self.temperature, self.coach.grades(inputs["hints"]))
        loss: Tensor = super().compute_loss(model, inputs)
        hinted = self.settings.hint_coef * self.coach.gain(inputs["hints"], self._current, experience.mask)
        return loss + (self.extra_loss(states, inputs) - hinted) / self.current_gradient_accumulation_steps

    def _get_per_token_logps_and_entropies(self, *_: Any, **__: Any) -> tuple[Tensor, Tensor, None]:
        logprobs, entropies, _ = self._current  # `compute_loss` has just made them
        return logprobs, entropies, None
