"""Reinforcement learning for language models on Xent games. Importing it registers the environments."""

import os

from xentgym.envs.registry import register_shipped
from xentgym.errors import XentgymError

__all__ = ["XentgymError"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
register_shipped()
