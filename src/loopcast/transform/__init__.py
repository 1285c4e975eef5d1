"""Module to module."""
