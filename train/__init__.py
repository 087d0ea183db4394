"""Trainers. `ppo.py` and `grpo.py` also run as scripts."""
