"""Policies, rollouts and trajectories."""
