"""Held-out evaluation, its statistics and its reports."""
