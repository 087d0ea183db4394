"""Questions as environments: prompts, splits, shuffling, and how replies are read and paid."""

import copy
import json
import pickle
import re
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from quizzes import parity, sums

from xentgym import XentgymError
from xentgym.envs.lookup import make_task
from xentgym.envs.questions.keys import question_key
from xentgym.envs.questions.reading import Reading, named_choice
from xentgym.rewards.matching import NUMERIC


def pay(folder, reply, item=0, **settings):
    env = gymnasium.make("xentgym/BigBench-v0", task=folder, split="all", **settings)
    env.reset(options={"item": item})
    return env.step(reply)[1]


def prompt(task, item, seed=0):
    return task.start(seed, item=item).turn().observation


@pytest.mark.parametrize("reward", ["match", "match,bits=0.5,rubric=2"])
def test_the_environment_passes_check_env_and_its_vectors_agree(task_file, tiny, reward):
    settings = {"task": task_file(parity()), "judge": tiny, "reward": reward}
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make("xentgym/BigBench-v0", shots=1, **settings).unwrapped)
    histories = []
    for mode in ("sync", "async", "vector_entry_point"):
        envs = gymnasium.make_vec("xentgym/BigBench-v0", 3, mode, **settings)
        histories.append([envs.reset(seed=1), envs.step(["odd", "", "嵐"])])
        envs.close()
    assert data_equivalence(histories[0], histories[1]) and data_equivalence(histories[0], histories[2])


def test_an_episode_can_be_copied_and_pickled(task_file):
    episode = make_task(str(task_file(parity())), "all").start(0, item=3)
    for twin, move, score in (
        (copy.deepcopy(episode), "odd", 1),
        (pickle.loads(pickle.dumps(episode)), "even", 0),
    ):
        twin.act(move)
        assert twin.scores() == {"black": score} and episode.turn()


def test_few_shot_prompts_follow_upstreams_draws(task_file):
    examples = sums(9)
    task = make_task(
        str(task_file(examples, task_prefix="Add.", few_shot_example_separator="|")), "all", shots=2
    )
    generator = np.random.RandomState(42)
    order = generator.permutation(9).tolist()
    for query in order:
        pool = [example for example in examples if example != examples[query]]
        shots = [pool[i] for i in generator.permutation(len(pool))[:2]]
        solved = "".join(f"\nQ: {shot['input']}\nA: {generator.choice(shot['target'])}|" for shot in shots)
        assert prompt(task, query) == f"Add.{solved}\nQ: {examples[query]['input']}\nA: "
    assert task.sample(4) == sorted(order[:4])


def test_training_shuffles_choices_and_takes_shots_from_its_own_split(task_file):
    train, test = (make_task(str(task_file(parity())), split, shots=2) for split in ("train", "test"))
    firsts = Counter(
        prompt(train, 0, seed).split("\nQ: ")[-1].split("choice: ")[1].strip() for seed in range(150)
    )
    assert len(firsts) == 3 and min(firsts.values()) > 30
    assert train.start(0).turn().legal.choices == ("even", "neither", "odd")
    taught = {entry.question.input for entry in train.entries}
    for task in (train, test):
        for item in range(len(task)):
            *shots, own = (block.partition("\n")[0] for block in prompt(task, item, item).split("\nQ: ")[1:])
            assert set(shots) <= taught - {own} and len(shots) == 2 and (own in taught) == (task is train)


def test_no_shot_is_another_form_of_the_question(task_file):
    examples = [{"input": f"Say {n}", "target": f"{n}{form}"} for n in range(8) for form in "abc"]
    task = make_task(str(task_file(examples)), "train", shots=3)
    assert len(task) == 3 * len(task.content_keys())
    for item, entry in enumerate(task.entries):
        shown = Counter(re.findall(r"Say \d", "".join(prompt(task, item, seed) for seed in range(30))))
        assert shown[entry.question.input] == 30 and len(shown) == len(task.content_keys())


def test_hard_options_get_new_letters_in_training(tmp_path):
    examples = [
        {"input": f"Pick {n}\nOptions:\n(A) no\n(B) yes {n}\n(C) never", "target": "(B)"} for n in range(30)
    ]
    (tmp_path / "picks.json").write_text(json.dumps({"canary": "c", "examples": examples}))
    task, letters = make_task(str(tmp_path / "picks.json")), set()
    for seed in range(20):
        episode = task.start(seed)
        (line,) = (line for line in episode.turn().observation.split("\n") if "yes" in line)
        episode.act(line[:3])
        letters.add(line[:3])
        assert episode.scores()["black"] == 1
    assert letters == {"(A)", "(B)", "(C)"}


def test_the_hard_form_of_a_pair_of_sentences_has_its_parents_key():
    stem = "Which sentence has the correct adjective order:"
    parent = question_key(f'{stem} a " old red car " b " red old car " ?', ("a", "b"))
    assert (
        parent
        == question_key(stem, ("old red car", "red old car"))
        != question_key(stem, ("a big dog", "dog"))
    )


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        (") )", 1),
        (" )\n", 0),
        ("YES.", 2),
        ("Yes, as it rains", 2),
        ("Yes, no", 3),
        ("<think>Yes</think> The answer is **)**.", 0),
        ("Yes\nQ: and then?", 2),
        ("Yes or ) or ) )", None),
        ("Yesterday", None),
        ("", None),
    ],
)
def test_a_reply_names_at_most_one_choice(reply, chosen):
    choices = (")", ") )", "Yes", "Yes, no")
    assert named_choice(reply, choices, choices) == chosen


@pytest.mark.parametrize("reply", ["(B)", "B", "b.", "B)", "(B) a cat", "A cat", "So the answer is (B)."])
def test_a_lettered_choice_is_named_by_letter_or_text(reply):
    assert named_choice(reply, ("(A)", "(B)"), ("a dog", "a cat")) == 1


@pytest.mark.parametrize(
    ("reading", "reply", "upstream", "corrected"),
    [
        (Reading(), " Paris.", " Paris", "Paris"),
        (Reading(), "3.5", "3", "3.5"),
        (Reading(), "St. Louis\nQ: more", "St", "St. Louis"),
        (Reading(), "st. louis", "st", "st. louis"),
        (Reading(), "St. Louisiana", "St", "St"),
        (Reading(stop="\n"), "a. b\nc", "a. b\n", "a. b"),
        (Reading(stop="\n"), "\na\nb", "\na\nb", "a"),
        (Reading(pattern=r"x(\d+)"), "see x12 x3", "12", "12"),
        (Reading(pattern=r"\d+"), "none", "", ""),
    ],
)
def test_answers_are_read_by_the_tasks_rule(reading, reply, upstream, corrected):
    assert (reading.as_upstream(reply), reading.answer(reply, ["St. Louis"])) == (upstream, corrected)


@given(
    st.text(min_size=1).filter(lambda text: text.strip() and "</think>" not in text),
    st.sampled_from(["", " ", "\n"]),
)
def test_any_target_is_read_as_itself(target, space):
    for reading in (Reading(), Reading("\n", r"\d+")):
        assert reading.answer(space + target + space, [target]) == target.strip()


@pytest.mark.parametrize(
    ("reply", "reward"), [("-10.5", 1), ("-12", 0), ("10", 0), ("1e9", 0), ("nan", 0), ("x", 0)]
)
def test_a_negative_target_is_not_passed_by_any_number(task_file, reply, reward):
    assert (
        pay(task_file([{"input": "?", "target": "-10"}], metrics=[NUMERIC], preferred_score=NUMERIC), reply)
        == reward
    )


@pytest.mark.parametrize("metric", ["bleu", "rougeLsum", "sequence_f1", "bleurt"])
def test_partial_credit_lies_between_nothing_and_the_right_answer(task_file, metric):
    examples = [{"input": "a", "target": "the red fox ran"}, {"input": "b", "target": "狐"}]
    folder = task_file(examples, metrics=["bleu", "rouge", "sequence_f1", "bleurt"], preferred_score=metric)
    assert (
        pay(folder, "")
        == 0
        < pay(folder, "the red dog ran")
        < pay(folder, "the red fox ran")
        == 1
        == pay(folder, "狐", 1)
    )


def test_subtasks_inherit_nothing_and_any_text_is_true(task_file):
    task_file(parity(3), "top/b", name="bé", append_choices_to_input="false")
    folder = task_file(parity(2), "top/a").parent
    (folder / "task.json").write_text(json.dumps({"name": "top", "task_prefix": "unused"}))
    task = make_task(str(folder), "all")
    assert [quiz.name for quiz in task.quizzes] == ["top:a", "top:b?"] and len(task) == 5
    assert prompt(task, 2) == "\nQ: Is 0 odd or even?\n  choice: even\n  choice: neither\n  choice: odd\nA: "


def test_bad_rows_are_named_and_the_rest_load(task_file):
    bad = [{"target_scores": {"a": 1}}, 7, {"input": "x", "target_scores": {"a": 0, "b": 0}}, {"input": "y"}]
    task = make_task(str(task_file([*parity(5), *bad, *parity(2)])), "all")
    assert len(task) == 6 and [row.partition("example ")[2] for row in task.bad_rows] == [
        "6: its `input` is missing",
        "7: it is not a JSON object",
        "9: its `target_scores` is missing",
        "8: none of its choices is right",
    ]


@pytest.mark.parametrize(
    ("fields", "options", "words"),
    [
        ({"metrics": ["vibes"]}, "", "unknown metric 'vibes'"),
        ({"metrics": ["rouge"], "preferred_score": "rouge"}, "", "must be one of rouge1"),
        ({"output_regex": "(a)(b)"}, "", "has 2 groups"),
        ({"output_regex": "("}, "", "is not valid"),
        ({"task_prefix": 3}, "", "`task_prefix`"),
        ({}, "--shots 3", "too few other examples"),
        ({}, "--reward bits=much", "can't read the reward"),
        ({}, "--rubric Kind", "needs the reward `rubric`"),
        ({}, "--method likelihood", "only a local model"),
    ],
)
def test_a_bad_task_or_option_gets_one_line(task_file, refusal, fields, options, words):
    assert words in refusal("eval", task_file(sums(3), **fields), "--policy", "solver", *options.split())


def test_a_regex_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr("xentgym.envs.questions.reading._PATTERN_SECONDS", 0.05)
    with pytest.raises(XentgymError, match="too slow"):
        Reading(pattern=r"(?:a|aa)+$").answer("a" * 90 + "b", ["c"])
