"""Predicts how long a simulation will run, and why, without running it."""
