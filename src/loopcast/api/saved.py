"""Results as files."""

from collections.abc import Sequence
from pathlib import Path

from loopcast.api.display import displayed
from loopcast.api.options import File
from loopcast.errors import InputError
from loopcast.execute.process_file import is_process_output
from loopcast.results import saving
from loopcast.results.schema import Result as Result
from loopcast.results.sweep import Sweep as Sweep


def _everything_in(path: Path) -> Sequence[Result | Sweep]:
    """Reading what a program left takes the analyses' types, which are slow to import."""
    if is_process_output(path):
        from loopcast.workflows import profile_results

        return profile_results.load_runs(path)
    text = saving.read(path)
    kind = saving.decode(text, saving.Header, path).kind
    if kind == "counts":
        from loopcast.workflows import stand_alone

        return [stand_alone.load(text, path)]
    if kind == "sweep":
        return [saving.decode(text, Sweep, path)]
    if kind == "machine":
        raise InputError(f"{path} is a machine file, not a result. Give it to `predict --machine`.")
    return [saving.decode(text, Result, path)]


def _of_one_run(path: File, result: Result | Sweep) -> Result:
    if isinstance(result, Sweep):
        raise InputError(f"{path} is a sweep, and the result of one run is needed here. Save one with `predict -o`.")
    return result


@displayed
def load(path: File) -> Result | Sweep:
    """A saved result or sweep, a stand-alone minicore's counts, or a profiled process's file or their folder."""
    result, *others = _everything_in(Path(path))
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} runs. Name one file, add them up with `loopcast merge`, or give each run "
            "its own PROFILING_OUTDIR."
        )
    return result


def load_runs(path: File) -> list[Result]:
    """As `load_result`, but a folder may hold the files of several profiled runs."""
    return [_of_one_run(path, each) for each in _everything_in(Path(path))]


def load_result(path: File) -> Result:
    """As `load`, where a sweep will not do."""
    return _of_one_run(path, load(path))


def save(result: Result | Sweep, path: File) -> None:
    """Replaces only another result."""
    saving.require_writable(Path(path))
    saving.save(result, Path(path))
