"""Loop counts as formulas.

A `Frame` evaluates one function's integers as expressions, for one chain of calls or for any. What it cannot
follow becomes an `Unknown`, so every expression is true, and the only question is whether it is useful.
"""
