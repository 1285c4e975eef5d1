"""Runs a variant of the program, with the C runtime that is linked into it."""
