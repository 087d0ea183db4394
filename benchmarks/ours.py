"""xentgym's side, through the interfaces that users call."""

import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import gymnasium
import torch
from torch import Tensor
from workload import JUDGE, Plays, StepClock, Timing

from xentgym.envs.xent.writing import write_stories
from xentgym.lm.kernels import FrozenLinear
from xentgym.lm.loading import find_device, load_frozen, load_trainable
from xentgym.rewards.amount import Term
from xentgym.rewards.judge import Judge
from xentgym.train.ppo import PPO
from xentgym.train.settings import PPOSettings
from xentgym.train.trl_config import trl_config


def moves(game: str, plays: Plays, width: int) -> Timing:
    """No story has been seen before, so each map's baseline is part of the time."""
    envs = gymnasium.make_vec(f"xentgym/{game}-v0", num_envs=width, judge=JUDGE, rules="xent")
    envs.reset(seed=0)
    envs.step(["a warm-up"] * width)
    judge = envs.task.judge
    judge.forget()
    before = product_rate()
    scores, terms, started = [], set(), time.perf_counter()
    for start in range(0, len(plays), width):
        stories, actions = zip(*plays[start : start + width], strict=True)
        envs.reset(options={"each": [{"stories": own} for own in stories]})
        scores += sum(envs.step(turn)[1] for turn in zip(*actions, strict=True)).tolist()
        terms.update(term for env in envs.envs for term in env.episode.answers)
    seconds = time.perf_counter() - started
    return Timing(
        len(plays) / seconds, scores, _operations(judge, terms) / seconds, max(before, product_rate())
    )


def _operations(judge: Judge, terms: set[Term]) -> float:
    """In the layers' products and the output layer's. A shared prefix counts once, and padding not at all."""
    read, scored = set(), set()
    for context, text in map(judge.pair, terms):
        prefixes = [(context + text)[:end] for end in range(1, len(context + text))]
        read.update(prefixes if text else ())
        scored.update(prefixes[len(context) - 1 :])
    model = judge.model
    in_layers = 12 * model.config.num_hidden_layers * model.width**2
    return 2 * (len(read) * in_layers + len(scored) * model.width * model.vocabulary_size)


def product_rate() -> float:
    """The best of torch's own matrix product and the judge's, in operations a second."""
    device = find_device("auto")
    rows, weight = torch.randn(1024, 768, device=device), torch.randn(3072, 768, device=device)

    def rate(product: Callable[[Tensor], Tensor]) -> float:
        seconds = min(timeit.repeat(lambda: product(rows)[0, 0].item(), number=10, repeat=5)) / 10
        return 2 * len(rows) * weight.numel() / seconds

    return max(rate(lambda rows: rows @ weight.T), rate(FrozenLinear(weight, None)))


def steps(plays: Plays) -> Timing:
    env = gymnasium.make("xentgym/Condense-v0", judge=JUDGE, rules="xent")
    env.reset(seed=0)
    env.step("a warm-up")
    scores, started = [], time.perf_counter()
    for stories, (move,) in plays:
        env.reset(options={"stories": stories})
        scores.append(env.step(move)[1])
    return Timing(len(plays) / (time.perf_counter() - started), scores)


def stories(count: int) -> Timing:
    model = load_frozen(JUDGE)
    list(write_stories(model, 1, seed=1))
    started = time.perf_counter()
    return Timing(len(list(write_stories(model, count, tokens=50))) / (time.perf_counter() - started))


def training(rollouts: int) -> Timing:
    """`train/ppo.py --warm-start 0`, between its two evaluations."""
    steps = PPOSettings.steps_per_generation
    material = PPO.gather(PPOSettings(warm_start=0, max_steps=steps * (1 + rollouts)))
    settings, clock = material.settings, StepClock(steps)
    model, adapted = load_trainable(settings.policy, "auto", "float32", settings.lora_rank)
    with tempfile.TemporaryDirectory() as folder:
        trainer = PPO(model, adapted, material.source, settings, trl_config(settings, Path(folder)))
        trainer.add_callback(clock)
        trainer.train()
    return Timing(clock.steps_a_second() * settings.per_device_train_batch_size)
