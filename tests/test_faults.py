"""Stops, full disks and failing servers end in recovery, or in a clear message with nothing lost."""

import json
import multiprocessing
import os
import pickle
import random
import shutil
import signal
import time
from pathlib import Path

import jobs
import pytest
import torch
from servers import serving

from xentgym.cli import main
from xentgym.files import read_json, write_json
from xentgym.rewards.judge import load_judge
from xentgym.train.ppo import PPO

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "transformers.models.gpt2.modeling_gpt2",
        "xentgym.train.studies",
        "xentgym.train.ppo",
        "matplotlib.figure",
    ]
)


def launch(arguments, seconds=None, stop=signal.SIGKILL):
    """The exit status, and the seconds that it ran."""
    process = FORKS.Process(target=jobs.run, args=(arguments, started := FORKS.Event()))
    process.start()
    assert started.wait(300)
    begun = time.monotonic()
    process.join(seconds)
    if process.is_alive():
        os.kill(process.pid, stop)
    process.join()
    return process.exitcode, time.monotonic() - begun


@pytest.mark.parametrize("kind", ["train", "solve", "eval", "transfer"])
def test_a_job_that_is_killed_five_times_ends_as_an_unbroken_one(kind, tiny, tmp_path):
    status, seconds = launch(jobs.command_of(kind, tiny, tmp_path / "whole"))
    assert status == 0
    generator, kills, attempt = random.Random(0), 0, 0
    while kills < 5:  # a job that finishes too soon is checked, and another is begun
        folder = tmp_path / f"broken-{(attempt := attempt + 1)}"
        arguments = jobs.command_of(kind, tiny, folder)
        while status := launch(arguments, generator.uniform(0.15, 0.6) * seconds if kills < 5 else None)[0]:
            assert status == -signal.SIGKILL
            kills += 1
        assert jobs.result_of(kind, folder) == jobs.result_of(kind, tmp_path / "whole")


@pytest.fixture
def job(tiny, capsys):
    """Runs one in this process, and returns its exit status and the last line of its log."""

    def run(kind, folder, *more):
        load_judge(tiny).forget()
        try:
            main([*jobs.command_of(kind, tiny, folder), *more])
        except SystemExit as stopped:
            return stopped.code, capsys.readouterr().err.splitlines()[-1]
        return 0, ""

    return run


@pytest.fixture(scope="module")
def unbroken(tiny, tmp_path_factory):
    load_judge(tiny).forget()
    main(jobs.command_of("train", tiny, folder := tmp_path_factory.mktemp("unbroken")))
    return jobs.result_of("train", folder)


def test_training_outlives_ctrl_c_a_lack_of_memory_and_a_full_disk(job, unbroken, tmp_path, monkeypatch):
    def failing_at(step, error):
        def compute_loss(trainer, *arguments, original=PPO.compute_loss, **keywords):
            if trainer.state.global_step == step:
                error()
            return original(trainer, *arguments, **keywords)

        with monkeypatch.context() as patch:
            patch.setattr(PPO, "compute_loss", compute_loss)
            return job("train", tmp_path)

    status, line = failing_at(3, lambda: signal.default_int_handler(signal.SIGINT, None))
    assert status == 130 and "the same command goes on" in line
    status, line = failing_at(5, lambda: torch.empty(1 << 46))
    assert status == 2 and "out of memory" in line

    def on_a_gpu():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    assert "--dtype bfloat16" in failing_at(5, on_a_gpu)[1]
    for name in ("checkpoint-6/optimizer.pt", ".summary.json.part") if Path("/dev/full").exists() else ():
        (link := tmp_path / name).parent.mkdir(exist_ok=True)
        link.symlink_to("/dev/full")
        status, line = job("train", tmp_path)
        assert status == 2 and "the disk is full" in line
        link.unlink(missing_ok=True)
    assert job("train", tmp_path)[0] == 0 and jobs.result_of("train", tmp_path) == unbroken


@pytest.mark.parametrize(("kind", "name"), [("solve", "hints.jsonl"), ("eval", "trajectories.jsonl")])
def test_a_batch_that_was_half_written_is_finished_as_if_whole(kind, name, job, tmp_path):
    job(kind, tmp_path / "whole")
    shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    text = (tmp_path / "cut" / name).read_text()
    (tmp_path / "cut" / name).write_text(text[: len(text) * 5 // 8])
    assert job(kind, tmp_path / "cut")[0] == 0
    assert (tmp_path / "cut" / name).read_text() == text


def test_an_evaluation_goes_on_once_its_judge_is_back(tiny, tmp_path, evaluated, refusal, monkeypatch):
    monkeypatch.setenv("XENTGYM_JUDGE_API_KEY", "a-key")
    judge, left = load_judge(tiny), [1]

    def respond(path, headers, body):
        left[0] -= 1
        if left[0] < 0 or headers["Authorization"] != "Bearer a-key":
            return 503, {}
        found = judge.logprobs([((prompt[0],), tuple(prompt[1:])) for prompt in body["prompt"]])
        choices = [
            {"index": n, "logprobs": {"token_logprobs": [None, *own, -1.0]}} for n, own in enumerate(found)
        ]
        return 200, {"choices": choices}

    with serving(respond) as url:
        options = ["Title", "--policy", tiny, "--limit", 6]
        served = [*options, "--judge", f"{url}/v1#{tiny}", "--output-dir", tmp_path]
        assert f"a request to {url}/v1 failed" in refusal("eval", *served)
        kept = (tmp_path / "trajectories.jsonl").read_text()
        left[0] = 99
        assert evaluated(*served)["mean"] == pytest.approx(
            evaluated(*options, "--judge", tiny)["mean"], abs=1e-3
        )
    assert kept.count("\n") == 6 and (tmp_path / "trajectories.jsonl").read_text() == kept


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("danger", ["weights", "adapter", "code"])
def test_a_models_pickles_and_code_are_never_run(danger, tiny, tmp_path, refusal):
    model, mark = shutil.copytree(tiny, tmp_path / "model"), tmp_path / "ran"
    if danger == "code":
        (model / "own.py").write_text(f"open({str(mark)!r}, 'w')")
        own = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"}}
        write_json(model / "config.json", read_json(model / "config.json") | own)
    else:
        (model / "model.safetensors").unlink()
        (model / ("pytorch_model.bin" if danger == "weights" else "adapter_model.bin")).write_bytes(
            pickle.dumps(Touches(mark), 2)
        )
    if danger == "adapter":
        adapter = {"base_model_name_or_path": tiny, "peft_type": "LORA", "target_modules": ["c_attn"]}
        (model / "adapter_config.json").write_text(json.dumps(adapter))
    assert "can't load the model" in refusal(
        "eval", "Title", "--policy", model, "--judge", tiny, "--limit", 1
    )
    assert not mark.exists()
