"""Trainers. `ppo.py`, `grpo.py`, `sft.py` and `dpo.py` also run as scripts."""
