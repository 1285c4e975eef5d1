"""The commands, as Python functions."""

from loopcast.api.runs import check, native_seconds, predict, profile
from loopcast.api.session import Settings
from loopcast.execute.run import Invocation
from loopcast.results.schema import Result
from loopcast.toolchain.build import Build

__all__ = ["Build", "Invocation", "Result", "Settings", "check", "native_seconds", "predict", "profile"]
