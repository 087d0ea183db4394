"""The trainers as commands. They import torch only once their arguments are known to be good."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cyclopts import App

from xentgym.console import run_app
from xentgym.train.settings import PPOSettings, Settings

if TYPE_CHECKING:
    from xentgym.train.trainer import EnvTrainer


def ppo(*, settings: PPOSettings = PPOSettings(), **trl: str) -> None:
    """Train a policy with PPO. The same command again resumes.

    Args:
        trl: Any other setting of TRL's GRPOConfig, such as --epsilon 0.1.
    """
    from xentgym.train.ppo import PPO

    _train(PPO, settings, trl)


def grpo(*, settings: Settings = Settings(), **trl: str) -> None:
    """Train a policy with GRPO. The same command again resumes.

    Args:
        trl: Any other setting of TRL's GRPOConfig, such as --epsilon 0.1.
    """
    from xentgym.train.grpo import GRPO

    _train(GRPO, settings, trl)


def _train(trainer: "type[EnvTrainer[Any]]", settings: Settings, trl: dict[str, str]) -> None:
    from xentgym.eval.report import print_tables
    from xentgym.train.run import train
    from xentgym.train.summary import summary_tables
    from xentgym.train.trl_config import parse_trl_options

    print_tables(summary_tables(train(trainer, replace(settings, trl=parse_trl_options(trl)))))


COMMANDS = {"ppo": ppo, "grpo": grpo}


def run_script(algorithm: str) -> None:
    run_app(App(name=f"{algorithm}.py", default_command=COMMANDS[algorithm], version_flags=[]))
