"""Hints during RL."""

from dataclasses import replace

import pytest
import torch
import toy  # noqa: F401
from test_trainer import build

from xentgym.lm.scoring import score
from xentgym.lm.tokenizer import load_tokenizer
from xentgym.train.grpo import GRPO
from xentgym.train.ppo import PPO
from xentgym.train.run import train
from xentgym.train.settings import PPOSettings


@pytest.fixture
def settings(tiny, tmp_path):
    return PPOSettings(
        policy=tiny,
        judge=tiny,
        story_tokens=12,
        output_dir=tmp_path / "run",
        max_steps=2,
        hints="gradient",
        warm_start=0,
        per_device_train_batch_size=8,
        steps_per_generation=2,
        num_generations=2,
        learning_rate=1e-2,
        eval_limit=8,
    )


@pytest.mark.parametrize(("algorithm", "form"), [(PPO, "gradient"), (GRPO, "gradient"), (GRPO, "solver")])
def test_hints_find_a_token_that_rewards_alone_do_not(algorithm, form, settings, tmp_path):
    """The judge finds one token of six hundred far the likeliest, and a few episodes seldom sample it."""
    (game := tmp_path / "g.xent").write_text('elicit(x, 1)\nreward(nex(x | "Once upon a time"))')
    settings = replace(settings, env=(str(game),), max_steps=24, learning_rate=0.02)
    hinted = train(algorithm, replace(settings, hints=form, hint_coef=5))
    alone = train(algorithm, replace(settings, hints="none", output_dir=tmp_path / "alone"))
    assert hinted["after"] > max(alone["after"], hinted["before"])


def test_grades_are_the_judges_own_where_it_scores_a_last_token(settings, tmp_path):
    (game := tmp_path / "g.xent").write_text('elicit(x, 1)\nreward(nex(x | "Once"))')
    trainer = build(PPO, replace(settings, env=(str(game),)))
    batch, _ = trainer._collect([number // 2 for number in range(16)])
    judge = trainer.tasks[0].judge
    context = (judge.tokenizer.start_id, *judge.tokenizer.encode("Once"))
    exact = torch.tensor([each[0] for each in score(judge.model, [(context, (i,)) for i in range(600)])])
    moves = [played.moves[0] for played in batch["experience"].trajectories]
    rows = zip(moves, trainer.coach.grades(batch["hints"]), strict=True)
    graded = [row for move, row in rows if row.any() and move.isascii()]  # a lone byte is read as three
    assert len(graded) >= 4
    for row in graded:
        torch.testing.assert_close(row, ((exact - exact.mean()) / exact.std()).float(), atol=1e-2, rtol=0)


def test_grading_scores_each_move_once_and_changes_no_reward(settings, monkeypatch):
    scored, maps = [], [number // 2 for number in range(16)]
    plain = build(PPO, replace(settings, hints="none"))._play(maps)
    trainer = build(PPO, settings)
    trainer.tasks[0].judge.forget()
    monkeypatch.setattr(
        "xentgym.lm.scoring.score",
        lambda model, pairs, store: scored.extend(pairs) or score(model, pairs, store),
    )
    hinted = trainer._play(maps)
    assert [t.score for t in hinted] == pytest.approx([t.score for t in plain], abs=1e-3)
    assert len(scored) < 8 + 4  # the stories alone, and the odd move that the ban left nothing of


@pytest.mark.parametrize("form", ["gradient", "solver"])
def test_hints_work_on_a_mixture_with_word_lists_and_early_stops(form, settings, models):
    changes = {"env": ("Oracle", "Contrast", "Title"), "may_stop": True, "policy": models("llama")}
    trainer = build(PPO, replace(settings, hints=form, **changes))
    assert torch.isfinite(torch.tensor(trainer.train().training_loss))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--hints gradient --env Horizon", "not one move"),
        ("--hints gradient --env Condense Lock", "Lock: it is not a Xent game"),
        ("--hints gradient --judge openai-community/gpt2", "another vocabulary"),
        ("--hints solver --rounds 2", "several rounds"),
        ("--hints solver --env Tug", "several players"),
        ("--hints solver --shuffle-rewards", "no control"),
    ],
)
def test_hints_that_do_not_apply_are_refused(tiny, refusal, options, reason):
    judge = [] if "--judge" in options else ["--judge", tiny]
    assert reason in refusal("train", "ppo", "--policy", tiny, *judge, *options.split())


def test_a_character_of_several_tokens_goes_with_its_last(tiny):
    tokenizer = load_tokenizer(tiny)
    assert tokenizer.decode_each(tokenizer.encode("a☃ the")) == ("a", "", "", "☃", " the")
