"""xentgym's side, through the interfaces that users call."""

import tempfile
import time
from pathlib import Path

import gymnasium
from workload import JUDGE, Plays, StepClock, Timing

from xentgym.envs.xent.writing import write_stories
from xentgym.lm.loading import load_frozen, load_trainable
from xentgym.train.ppo import PPO
from xentgym.train.settings import PPOSettings
from xentgym.train.trl_config import trl_config


def moves(plays: Plays, width: int) -> Timing:
    """No story has been seen before, so each map's baseline is part of the time."""
    envs = gymnasium.make_vec("xentgym/Condense-v0", num_envs=width, judge=JUDGE, rules="xent")
    envs.reset(seed=0)
    envs.step(["a warm-up"] * width)
    envs.task.judge.forget()
    scores, started = [], time.perf_counter()
    for start in range(0, len(plays), width):
        stories, actions = zip(*plays[start : start + width], strict=True)
        envs.reset(options={"each": [{"stories": [story]} for story in stories]})
        scores += envs.step(actions)[1].tolist()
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
