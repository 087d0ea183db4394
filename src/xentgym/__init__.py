"""Reinforcement learning for language models on Xent games. Importing it registers the environments."""

import os

from xentgym.envs.contract import Episode, LegalMove, Task, Turn
from xentgym.envs.registry import make_task, register, register_shipped
from xentgym.errors import XentgymError

__all__ = ["Episode", "LegalMove", "Task", "Turn", "XentgymError", "make_task", "register"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
register_shipped()
