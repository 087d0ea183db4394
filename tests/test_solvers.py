"""The solvers, on games that they have never seen, with tiny judges."""

import math
import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import ARCHITECTURES

from xentgym.envs.lookup import make_task
from xentgym.envs.registry import GAMES
from xentgym.eval.suites import XENT
from xentgym.lm.gradients import embeddings_of, score_with_slopes
from xentgym.lm.loading import load_frozen
from xentgym.lm.scoring import score
from xentgym.play.policy import passing, scripted
from xentgym.play.rollout import rollout
from xentgym.rewards.amount import Term
from xentgym.rewards.judge import load_judge
from xentgym.solvers.gcg import gcg
from xentgym.solvers.hints import solve_batch
from xentgym.solvers.leader import _pays_for_misleading
from xentgym.solvers.places import find_places
from xentgym.solvers.search import Search, run_searches
from xentgym.solvers.settings import SolverSettings
from xentgym.solvers.trials import Goal, sketch

SOLVERS = ["leader", "gcg", "beam", "sample"]
STORIES = [" The ship went down with all hands.", " A fox stole the farmer's last hen."]
STORY = "assign(s=story())\n"


def solved(task, count=2, seed=0, **options):
    items = range(min(count, len(task)))
    return solve_batch(task, items, SolverSettings(**options), seed)


def replayed(hint, moves):
    task, item = hint.played.task, hint.played.item
    task.judge.forget()
    return rollout([(task, task.start(item["seed"], stories=item["stories"]))], scripted([moves]))[0]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_slopes_match_a_plain_backward_pass(models, architecture, monkeypatch):
    model = load_frozen(models(architecture), "cpu")
    pairs = [((5, 6, 7), (8, 9, 10, 11)), ((5,), (12, 13))]
    table = model.network.get_input_embeddings()
    for (context, text), (logprobs, slopes), alone in zip(
        pairs, score_with_slopes(model, pairs), score(model, pairs), strict=True
    ):
        assert logprobs == pytest.approx(alone, abs=1e-4)
        ids = torch.tensor([context + text])
        rows = table.weight.detach().clone().requires_grad_()
        with monkeypatch.context() as patch:
            patch.setitem(table._parameters, "weight", rows)
            logits = model.network(input_ids=ids).logits[0, len(context) - 1 : -1]
        logits.log_softmax(-1)[range(len(text)), text].sum().backward()
        torch.testing.assert_close(slopes.read, rows.grad[ids[0]], atol=2e-4, rtol=1e-3)


def test_the_gain_of_a_last_token_is_exact(tiny):
    model = load_frozen(tiny, "cpu")
    ((_, slopes),) = score_with_slopes(model, [((5, 6), (7, 8))])
    gains = embeddings_of(model).gains(slopes)[-1]
    first, second = (each.sum() for each in score(model, [((5, 6), (7, 8)), ((5, 6), (7, 300))]))
    assert (gains[300] - gains[8]).item() == pytest.approx(second - first, abs=1e-4)


@settings(max_examples=60)
@given(
    words=st.lists(st.sampled_from([" the", " and", " was", " of", " you", " that"]), min_size=3, max_size=8),
    before=st.sampled_from(["", "Omens:", "é☃ once upon a time"]),
    scored=st.booleans(),
    from_start=st.booleans(),
)
def test_each_piece_is_found_at_its_own_token(tiny, words, before, scored, from_start):
    judge, side = load_judge(tiny), before + "".join(words) + "."
    term = Term(*((side, STORIES[0]) if scored else (STORIES[0], side)), from_start)
    ids = sum(judge.pair(term), ())
    places = find_places(judge, term, [(), tuple(words)], STORIES)
    assert [(p.move, p.piece, judge.tokenizer.decode([ids[p.token]])) for p in places] == [
        (1, number, word) for number, word in enumerate(words)
    ]


def test_a_move_that_copies_the_story_is_not_found_in_it(tiny):
    judge = load_judge(tiny)
    assert not find_places(judge, Term(STORIES[0]), [(" The", " ship")], STORIES)


@pytest.mark.parametrize(
    ("name", "solver"),
    [(path.stem, "leader") for path in sorted(GAMES.glob("*.xent"))]
    + [(name, s) for name in ("Contrast", "Horizon", "Oracle", "Taboo") for s in SOLVERS if s != "leader"],
)
def test_on_every_game_a_hint_is_legal_within_budget_and_replays(name, solver, tiny):
    task = make_task(name, judge=tiny, story_tokens=12 if name in XENT else None)
    seat = task.seats[-1]  # the others' plays are not kept
    for item, hint in enumerate(solved(task, solver=solver, budget=41)):
        passed = rollout([(task, task.start(item, item=item))], passing)[0]
        assert hint.cost <= 41 and not hint.played.invalid_moves
        assert len(task.seats) > 1 or hint.played.score >= passed.score
        assert replayed(hint, hint.played.moves).scores == pytest.approx(hint.played.scores, abs=1e-3)
        assert hint.path[-1].texts == hint.played.moves
        others = hint.runners_up + hint.weaker
        scores = [hint.played.scores[seat], *(other.scores[seat] for other in others)]
        assert scores == sorted(scores, reverse=True)
        for other in others[::3]:
            assert replayed(hint, other.texts).scores == pytest.approx(other.scores, abs=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("budget", [1, 2, 7, 30])
def test_the_cost_counts_every_pass_through_the_judge(solver, budget, tiny, monkeypatch):
    task, spent = make_task("Condense", judge=tiny, story_tokens=12), []

    def counting(function, price):
        return lambda model, pairs, *more: (
            spent.append(price * len(set(pairs))) or function(model, pairs, *more)
        )

    monkeypatch.setattr("xentgym.lm.scoring.score", counting(score, 1))
    monkeypatch.setattr("xentgym.lm.gradients.score_with_slopes", counting(score_with_slopes, 2))
    task.judge.forget()
    (hint,) = solved(task, 1, solver=solver, budget=budget)
    assert 0 < sum(spent) <= hint.cost <= budget


@pytest.mark.parametrize(
    "code",
    [
        "elicit(x, 6)\nreward(xed(s | x))",
        "elicit(x, 6)\nreward(xent(x | s))",
        'elicit(x, 6)\nreward(xed(s | "Hint: " + remove_common_words(x, s) + "\\n"))',
        "elicit(x1, x2, 4)\nreward(xed(s | x1) + xed(x2 | s))",
        "elicit(x, 6)\nreward(reward_positive(xed(s | x), 2))",
        "beacon(flag_1)\nelicit(x, 3)\nreward(xed(s | x))\nreplay(flag_1, 1)",
        "elicit(white, x, 6)\nreward(dex(s | x))",
    ],
)
def test_the_default_beats_sampling_on_new_games(game, code):
    task = game(STORY + code, stories=STORIES)
    ours, theirs = (
        sum(h.played.score for h in solved(task, solver=s, budget=64)) for s in ("leader", "sample")
    )
    assert ours > theirs


@pytest.mark.parametrize(
    "condition",
    [
        '"lighthouse" in x',
        "len(x) == 17",
        "num_words(x) >= 4, len(x) < 16",
        'x in ["north", "south east", "west"]',
        'only_uses_chars("0123456789", x), len(x) > 2',
        'only_uses_words(["red", "green", "blue"], x), num_words(x) == 2',
        "len(common_word_set(x, s)) == 0, len(x) > 5",
        "xent(x | s) > 75",
        "not is_false(x), len(x) > 3",
    ],
)
def test_the_default_meets_conditions(game, condition):
    task = game(f"{STORY}elicit(x, 8)\nensure({condition})\nreward(xed(s | x))", stories=STORIES)
    assert [hint.played.invalid_moves for hint in solved(task, budget=128)] == [0, 0]


def test_a_reward_with_no_gradient_is_climbed(game):
    task = game("elicit(x, 4)\nreward(len(x))")
    (hint,) = solved(task, budget=128)
    assert hint.played.score >= 20 and len(hint.path) > 3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("condition", ["len(x) < 0", "x in []"])
def test_an_impossible_game_gives_its_forfeit(game, solver, condition):
    (hint,) = solved(game(f"# forfeit: -5\nelicit(x, 3)\nensure({condition})\nreward(1)"), solver=solver)
    assert (hint.played.score, hint.played.invalid_moves, hint.path) == (-5, 11, [])


def test_moves_that_break_the_game_are_avoided(game):
    task = game(STORY + 'elicit(x, 5)\nreward(xed(s | x.split(" ")[2]))', stories=STORIES)
    assert all(hint.played.moves[0].count(" ") >= 2 for hint in solved(task))


@pytest.mark.parametrize("solver", ["leader", "gcg", "beam"])
def test_each_of_two_players_plays_for_itself(game, solver):
    code = "elicit(alice, x, 4)\nelicit(bob, y, 4)\nreward(alice, xed(s | x))\nreward(bob, dex(s | y))"
    for hint in solved(game(STORY + code, stories=STORIES), solver=solver, budget=80):
        assert hint.cost <= 80 and min(hint.played.scores.values()) > 0


def test_rounds_climb_the_path(tiny):
    for hint in solved(make_task("Condense", judge=tiny, story_tokens=12, rounds=3)):
        path = [found.texts[0] for found in hint.path]
        places = [path.index(move) for move in hint.played.moves]
        assert places == sorted(set(places)) and places[-1] == len(path) - 1


def test_the_best_play_fits_the_last_rounds_draw(game):
    code = 'assign(t=sample(["a", "b", "c", "d", "e", "f"]))\nelicit(x, 2)\nensure(x == t)\nreward(1)'
    assert [hint.played.score for hint in solved(game(code, rounds=3), 6)] == [1] * 6


def test_fluency_trades_score_for_likelier_text(tiny):
    task = make_task("Condense", judge=tiny, story_tokens=12)

    def score_and_oddness(fluency):
        played = [hint.played for hint in solved(task, 4, fluency=fluency)]
        answers = task.judge.answer(Term(each.moves[0], from_start=True) for each in played)
        return sum(each.score for each in played), sum(bits.mean() for bits in answers.values())

    plain, fluent = score_and_oddness(0), score_and_oddness(20)
    assert fluent[0] < plain[0] and fluent[1] < plain[1] - 4


def test_gcg_changes_one_token_and_takes_the_best_of_each_batch(tiny):
    task, seen = make_task("Title", judge=tiny, story_tokens=12), []

    def watched(search):
        steps, results = gcg(search, batch_size=5), None
        while True:
            results = yield steps.send(results)
            seen.append([result.trial for result in results])

    run_searches([Search(Goal(task.start(0, item=0).map, "black"), 40, random.Random(0))], watched)
    assert [len(batch) for batch in seen[:4]] == [1, 5, 1, 5]
    for (current,), batch, (following,) in zip(seen[::2], seen[1::2], seen[2::2], strict=False):
        assert current.attempt.gradient and following.play == max(batch, key=lambda t: t.rank).play
        assert {sum(a != b for a, b in zip(t.play[0], current.play[0], strict=True)) for t in batch} == {1}


@pytest.mark.parametrize("solver", ["beam", "sample"])
def test_some_solvers_take_no_gradient(solver, tiny, models, monkeypatch):
    monkeypatch.setattr("xentgym.lm.gradients._run", lambda *_: 1 / 0)
    task = make_task("Condense", judge=tiny, story_tokens=12)
    assert all(math.inf > h.played.score > 0 for h in solved(task, solver=solver, proposer=models("llama")))


def test_a_seed_repeats_and_another_differs(tiny):
    task = make_task("Condense", judge=tiny, story_tokens=12)
    first, again, other = ([h.played.moves for h in solved(task, 4, seed)] for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("name", [*XENT.split(), "Tug"])
def test_finding_games_that_pay_for_misleading(tiny, name):
    on = make_task(name, judge=tiny, story_tokens=12).start(0, item=0).map
    trial = sketch(Goal(on, "black"), ((" sun",), (" moon",)))
    assert _pays_for_misleading(trial) == (name in ("Contrast", "Tug"))
