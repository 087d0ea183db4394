"""The trainers' contract with TRL, and the faults that users of similar trainers have met."""

from dataclasses import replace

import pytest
import torch
import toy  # noqa: F401
from peft import PeftModel
from transformers import AutoModelForCausalLM

from xentgym.lm.loading import load_trainable
from xentgym.train.grpo import GRPO
from xentgym.train.ppo import PPO, clipped_value_loss, generalised_advantages
from xentgym.train.run import train
from xentgym.train.settings import PPOSettings
from xentgym.train.trl_config import trl_config

BOTH = pytest.mark.parametrize("algorithm", [PPO, GRPO])


@pytest.fixture
def settings(tiny, tmp_path):
    return PPOSettings(
        env=("Lock",),
        policy=tiny,
        judge=tiny,
        output_dir=tmp_path / "run",
        max_steps=4,
        per_device_train_batch_size=8,
        steps_per_generation=2,
        num_generations=4,
        learning_rate=1e-2,
        eval_limit=4,
    )


def build(algorithm, settings):
    torch.manual_seed(0)  # for the adapter's first weights
    model, adapted = load_trainable(settings.policy, "cpu", "float32", 4)
    material = algorithm.gather(replace(settings, warm_start=0))
    settings = material.settings
    return algorithm(model, adapted, material.source, settings, trl_config(settings, settings.output_dir))


@BOTH
def test_each_trainer_learns_a_two_turn_task(algorithm, settings):
    changes = {"max_steps": 120, "per_device_train_batch_size": 32, "num_generations": 8, "entropy_coef": 0.1}
    summary = train(algorithm, replace(settings, **changes, learning_rate=5e-3, save_steps=1000))
    assert summary["before"] <= 1
    assert summary["after"] == 2  # the most there is, on every map
    assert summary["mismatched"] == 1  # the second move still follows the first


@BOTH
@pytest.mark.parametrize("architecture", ["gpt2", "llama", "opt"])
def test_the_loss_sees_what_was_sampled(algorithm, architecture, settings, models):
    """Ragged prompts, masks, a temperature, dropout, a chat template and several turns change nothing."""
    changes = {"env": ("Condense", "Lock"), "rounds": 1, "temperature": 0.7, "steps_per_generation": 4}
    trainer = build(algorithm, replace(settings, policy=models(architecture), **changes))
    trainer.model.train()
    batch = trainer._prepare_inputs([{"prompt": str(number // 4)} for number in range(32)])
    tokenizer, resplit = trainer.policy.tokenizer, 0
    for batch in trainer._batches:
        experience = batch["experience"]
        current = experience.measure(experience.states(), 0.7).logprobs
        torch.testing.assert_close(current, batch["old_per_token_logps"], atol=2e-4, rtol=0)
        for trajectory, ids, mask in zip(
            experience.trajectories, batch["completion_ids"], batch["completion_mask"], strict=True
        ):
            samples = [step.reply.sample for step in trajectory.steps]
            assert ids[mask.bool()].tolist() == [token for drawn in samples for token in drawn.ids]
            assert [s.request.prompt for s in samples] == [
                tokenizer.prompt(s.turn.observation) for s in trajectory.steps
            ]
            resplit += (
                trajectory.task.name == "Condense" and tokenizer.encode(trajectory.moves[0]) != samples[0].ids
            )
    assert resplit  # some moves were sampled in a split that the tokenizer would not make


def test_the_end_token_is_trained_on_and_padding_is_not(settings):
    trainer = build(GRPO, replace(settings, env=("Lock", "Title"), per_device_train_batch_size=32))
    (batch,) = trainer._collect([number // 4 for number in range(32)])
    assert trainer.processing_class.pad_token_id == trainer.processing_class.eos_token_id == 0
    lock = [t.task.name for t in batch["experience"].trajectories].index("Lock")
    assert batch["completion_ids"][lock, 1::2].tolist() == [0] * 5
    assert batch["completion_mask"][lock].tolist() == [1] * 4 + [0] * 6


@BOTH
def test_kl_starts_at_zero_from_a_trained_adapter_and_then_grows(algorithm, settings, tmp_path):
    train(GRPO, settings)
    second = replace(settings, policy=str(settings.output_dir), output_dir=tmp_path / "second", beta=0.1)
    trainer = build(algorithm, second)
    assert any(weight.any() for name, weight in trainer.model.named_parameters() if "lora_B.default" in name)
    trainer.train()
    kl = [entry["kl"] for entry in trainer.state.log_history if "kl" in entry]
    assert kl[0] < 1e-9 and kl[-1] > 1e-5


def test_ppo_trains_its_value_head_and_clips_replayed_rollouts(settings):
    trainer = build(
        PPO, replace(settings, max_steps=8, learning_rate=0.05, temperature=3, trl={"num_iterations": 2})
    )
    trainer.train()
    steps = trainer.state.log_history[:-1]
    assert [("reward" in entry) for entry in steps] == [True, False, False, False] * 2
    assert steps[0]["clip_ratio/region_mean"] == 0 < max(entry["clip_ratio/region_mean"] for entry in steps)
    assert trainer.value_head.weight.any() and all(entry["value_loss"] > 0 for entry in steps)


def test_generalised_advantages_and_the_clipped_value_loss():
    rewards, values = torch.tensor([[0.0, 0, 1], [0, 2, 0]]), torch.tensor([[0.5, 0.25, 0.5], [1, 1, 0]])
    assert generalised_advantages(rewards, values, 1, 1).tolist() == [[0.5, 0.75, 0.5], [1, 1, 0]]
    assert generalised_advantages(rewards, values, 0.5, 0.5).tolist() == [
        [-0.34375, 0.125, 0.5],
        [-0.25, 1, 0],
    ]
    loss = clipped_value_loss(torch.tensor([1.0, -1.0]), torch.zeros(2), torch.ones(2), 0.5)
    assert loss.tolist() == [0.125, 2]


def test_a_mixture_follows_its_weights_and_keeps_each_group_on_one_map(settings):
    trainer = build(GRPO, replace(settings, env=("Lock", "Unpaid"), weights=(3, 1)))
    played = trainer._play([number // 4 for number in range(1200)])
    assert sum(t.task.name == "Lock" for t in played) / 1200 == pytest.approx(0.75, abs=0.06)
    maps = [(t.task.name, t.steps[0].turn.observation) for t in played]
    assert all(len(set(maps[start : start + 4])) == 1 for start in range(0, 1200, 4))


@pytest.mark.parametrize("trl", [{"activation_checkpointing": True}, {"loss_type": "bnpo"}])
def test_settings_that_should_change_nothing_do_not(settings, trl):
    def weights(**changes):
        trainer = build(PPO, replace(settings, max_steps=2, **changes))
        trainer.train()
        return torch.cat([weight.flatten() for weight in trainer.model.parameters() if weight.requires_grad])

    torch.testing.assert_close(weights(trl=trl), weights(), atol=1e-3, rtol=0)


def test_a_trainer_sends_no_telemetry(settings, monkeypatch):
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("trl.trainer.base_trainer.send_telemetry", lambda *_, **__: sent.append(1))
    build(GRPO, settings)
    assert not sent


def test_the_adapter_loads_with_peft_alone(settings, tiny):
    train(PPO, settings)
    ids, base = torch.tensor([[5, 6, 7]]), AutoModelForCausalLM.from_pretrained(tiny)
    before = base(ids).logits
    assert not torch.allclose(PeftModel.from_pretrained(base, settings.output_dir)(ids).logits, before)


def test_the_value_head_learns_what_the_first_move_was_worth(settings):
    """The policy is held nearly still, so a right first move stays worth more than a wrong one."""
    changes = {"max_steps": 60, "per_device_train_batch_size": 32, "num_generations": 16, "value_coef": 10}
    trainer = build(PPO, replace(settings, **changes, beta=5, gae_lambda=1, temperature=5))
    trainer.train()
    losses = [entry["value_loss"] for entry in trainer.state.log_history[:-1]]
    assert sum(losses[-10:]) < 0.95 * sum(losses[:10])
