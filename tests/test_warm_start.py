"""Imitating the solver's guesses before RL."""

import json
from dataclasses import replace

import pytest
import toy  # noqa: F401
from safetensors.torch import load_file

from xentgym.envs.splits import split_of
from xentgym.errors import XentgymError
from xentgym.eval.seen import trained_on
from xentgym.files import read_json, read_json_lines
from xentgym.train.grpo import GRPO
from xentgym.train.ppo import PPO
from xentgym.train.run import _Keeper, train
from xentgym.train.settings import PPOSettings
from xentgym.train.sft import SFT

GPT2 = "openai-community/gpt2"


@pytest.fixture
def settings(tiny, tmp_path):
    return PPOSettings(
        policy=tiny,
        judge=tiny,
        story_tokens=12,
        output_dir=tmp_path / "run",
        warm_start=40,
        max_steps=4,
        save_steps=2,
        per_device_train_batch_size=8,
        num_generations=4,
        eval_limit=4,
    )


def weights(folder):
    return (folder / "adapter_model.safetensors").read_bytes()


def test_rl_goes_on_from_guesses_on_training_maps(settings):
    summary = train(PPO, replace(settings, env=("Condense", "Title"), weights=(3, 1)))
    folder = settings.output_dir
    rows = [[row for _, row in read_json_lines(path)] for path in sorted(folder.glob("warm_start/*.jsonl"))]
    assert list(map(len, rows)) == [30, 10]
    assert {split_of(key) for part in rows for row in part for key in row["story_keys"]} == {"train"}
    better_than_a_pass = sum(row["scores"]["black"] > 0 for part in rows for row in part)
    assert 0 < better_than_a_pass < 40 and summary["episodes"] == better_than_a_pass + 32
    assert all(each.any() for each in load_file(folder / "warm_start/adapter_model.safetensors").values())
    assert trained_on(str(folder / "warm_start")) == trained_on(str(folder)) != set()
    history = read_json(folder / "checkpoint-4" / "trainer_state.json")["log_history"]
    assert history[0]["kl"] < 1e-8 < history[-1]["kl"]  # to the warm policy


@pytest.mark.parametrize(("owner", "method"), [(SFT, "compute_loss"), (_Keeper, "on_rollout")])
def test_a_stop_in_either_stage_changes_nothing(settings, tmp_path, monkeypatch, owner, method):
    whole, calls, working = replace(settings, output_dir=tmp_path / "whole"), [], getattr(owner, method)
    train(PPO, whole)

    def die_at_the_second(*arguments, **options):
        calls.append(1)
        return 1 / 0 if len(calls) == 2 else working(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(owner, method, die_at_the_second)
        train(PPO, settings)
    train(PPO, settings)
    assert weights(settings.output_dir) == weights(whole.output_dir)


def test_it_is_the_default_where_guesses_are_good_and_the_policy_is_new(settings, tmp_path):
    def chosen(**changes):
        found = PPO.gather(PPOSettings(judge=GPT2, story_tokens=16, **changes)).settings
        return found.warm_start, found.max_steps, found.temperature

    (game := tmp_path / "g.xent").write_text("assign(s=story())\nelicit(x, 5)\nreward(nex(x | s))")
    train(GRPO, settings)
    assert chosen() == (800, 16, 0.6)
    assert chosen(max_steps=2, temperature=1) == (100, 2, 1)
    assert chosen(warm_start=0) == (0, 80, 0.8)
    assert chosen(env=("Condense", "Lock")) == chosen(env=(str(game),)) == (0, 80, 0.8)
    for policy in (settings.output_dir, settings.output_dir / "checkpoint-4"):
        assert chosen(policy=str(policy)) == (0, 80, 0.6)


def test_a_run_whose_config_has_no_hint_settings_resumes_without_hints(settings):
    result = train(GRPO, replace(settings, warm_start=0))
    path = settings.output_dir / "config.json"
    kept = {name: value for name, value in read_json(path).items() if not name.startswith(("hint", "warm_"))}
    path.write_text(json.dumps(kept))
    assert train(GRPO, replace(settings, warm_start=None))["after"] == result["after"]
    with pytest.raises(XentgymError, match="warm_start was 0"):
        train(GRPO, settings)
