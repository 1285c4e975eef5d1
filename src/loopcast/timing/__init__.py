"""Counts and samples to seconds."""
