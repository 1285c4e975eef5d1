from .calibration import calibrate
from .checking import check, native_seconds
from .compare import diff, merge
from .formulas import loops
from .profiling import emit_profiler, profile
from .reports import report
from .runs import predict
from .saved import Result, Sweep, load, load_result, load_runs, save
from .session import Build, Controls, Invocation
from .settings import Settings
from .shrinking import minicore
from .sweeps import sweep

__all__ = [
    "Build",
    "Controls",
    "Invocation",
    "Result",
    "Settings",
    "Sweep",
    "calibrate",
    "check",
    "diff",
    "emit_profiler",
    "load",
    "load_result",
    "load_runs",
    "loops",
    "merge",
    "minicore",
    "native_seconds",
    "predict",
    "profile",
    "report",
    "save",
    "sweep",
]
