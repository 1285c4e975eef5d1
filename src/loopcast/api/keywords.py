"""The commands under loopcast's own name, as one types them: files first, then a keyword for each option."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

from loopcast import api
from loopcast.api.options import BuildOptions, File, Files, PredictOptions, RunOptions, SweepOptions, call
from loopcast.results.schema import Result
from loopcast.results.sweep import Sweep
from loopcast.symbolic.notation import Notation


def predict(*files: Files, threads: int | None = None, **options: Unpack[PredictOptions]) -> Result:
    """How long the run would take, the memory that it asks for, and where the time goes."""
    return call(api.predict, files=files, threads=threads, **options)


def check(
    *files: Files, threads: int | None = None, against: File | None = None, tolerance: float | None = None,
    **options: Unpack[PredictOptions],
) -> Result:  # fmt: skip
    """Predicts, then runs the program as it is, and gives both. `comparison.failures` says whether they agree."""
    return call(api.check, files=files, threads=threads, against=against, tolerance=tolerance, **options)


def profile(
    *files: Files, threads: int | None = None, trips: bool = True, stores: bool = False, outdir: File | None = None,
    ranks: int = 1, launcher: str | None = None, **options: Unpack[RunOptions],
) -> Result:  # fmt: skip
    """Runs the program as it is, writing whatever it writes, and counts its loops, blocks and edges."""
    return call(
        api.profile, files=files, threads=threads, trips=trips, stores=stores, outdir=outdir, ranks=ranks,
        launcher=launcher, **options,
    )  # fmt: skip


def loops(
    *files: Files, blocks: bool = False, notation: Notation = "text", profiles: Files = (),
    **options: Unpack[BuildOptions],
) -> Result:  # fmt: skip
    """How often each loop runs, as a formula. Runs nothing."""
    return call(api.loops, files=files, blocks=blocks, notation=notation, profiles=profiles, **options)


def sweep(
    *files: Files, vary: Mapping[str, Iterable[object]] | None = None,
    points: File | Sequence[Mapping[str, object]] = (), ranks: int | Iterable[int] | None = None,
    threads: int | Iterable[int] | None = None, templates: Files = (), weak: bool = False, fresh: bool = False,
    scheduler: object = None, **options: Unpack[SweepOptions],
) -> Sweep:  # fmt: skip
    """`predict` at every point, with `{NAME}` filled in."""
    return call(
        api.sweep, files=files, vary=vary, points=points, ranks=ranks, threads=threads, templates=templates, weak=weak,
        fresh=fresh, scheduler=scheduler, **options,
    )  # fmt: skip
