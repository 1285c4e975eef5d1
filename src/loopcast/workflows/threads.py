"""What a prediction can say of a program that runs on threads."""

import os

from loopcast.workflows.counting import Counted


def too_many_threads(counted: Counted) -> str | None:
    """Why this machine cannot time the run, if its threads would have to share cores."""
    threads, cores = counted.outcome.report.threads, len(os.sched_getaffinity(0))
    if threads <= cores:
        return None
    return (
        f"The run has {threads:,} threads at once, and this machine has {cores:,} core{'s' * (cores > 1)} for them, so "
        "it cannot be timed here. Predict with fewer threads, or on a machine with as many cores."
    )
