"""Environment ids, and what a command's ENV argument means."""

import difflib
import importlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from xentgym.envs.contract import Task
from xentgym.errors import XentgymError, first_line

Factory = Callable[..., Task] | str  # or its address, `module:name`

GAMES = Path(__file__).parent / "xent" / "games"

_ENTRY_POINT = "xentgym.envs.text_env:TextEnv"
_XENT_TASK = "xentgym.envs.xent.task:XentTask"


def register(name: str, factory: Factory, **settings: Any) -> None:
    """Makes `xentgym/<name>-v0` an environment. The factory is called with `split` and the settings."""
    gymnasium.register(
        f"xentgym/{name}-v0",
        entry_point=_ENTRY_POINT,
        vector_entry_point="xentgym.envs.text_env:TextVectorEnv",
        kwargs={"factory": factory, **settings},
    )


def register_shipped() -> None:
    for game in sorted(GAMES.glob("*.xent")):
        register(game.stem, _XENT_TASK, game=str(game))
    register("Game", _XENT_TASK)


def registered() -> list[EnvSpec]:
    return [spec for spec in gymnasium.registry.values() if spec.entry_point == _ENTRY_POINT]


def _load(factory: Factory) -> Callable[..., Any]:
    return load_env_creator(factory) if isinstance(factory, str) else factory


def build_task(factory: Factory, split: str = "train", **settings: Any) -> Task:
    task: Task = _load(factory)(split=split, **settings)
    return task


def make_task(env: str, split: str = "train", **shared: Any) -> Task:
    """From an id (short or full, in any case), `module:id`, or a `.xent` file.

    A command has one set of settings for all its environments, so each is given those that it takes.
    """
    own = {"factory": _XENT_TASK, "game": env} if env.lower().endswith(".xent") else _find(env).kwargs
    takes = inspect.signature(_load(own["factory"])).parameters
    given = {name: value for name, value in shared.items() if name in takes and value is not None}
    return build_task(**{**own, **given, "split": split})


def _find(env: str) -> EnvSpec:
    module, _, wanted = env.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise XentgymError(f"can't import {module!r} for {env!r}: {first_line(error)}") from error
    specs = {
        name.lower(): spec
        for spec in registered()
        for name in (spec.name, spec.id, f"{spec.name}-v{spec.version}", f"{spec.namespace}/{spec.name}")
    }
    if wanted.lower() in specs:
        return specs[wanted.lower()]
    close = difflib.get_close_matches(wanted.lower(), specs, n=1)
    hint = f"did you mean {specs[close[0]].name}? " if close else ""
    raise XentgymError(
        f"unknown environment {env!r}; {hint}`xentgym list` shows the ids, or give a .xent file"
    )
