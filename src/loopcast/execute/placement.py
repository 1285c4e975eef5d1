"""The ranks that the user asks about, the nodes that they run on, and the network between those."""

import html
import math
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from loopcast.errors import InputError
from loopcast.results.ranks import Network

# InfiniBand or Ethernet at 100 Gb/s between nodes, and shared memory within one.
DEFAULT = Network(source="default", latency=1.5e-6, bandwidth=12.5e9, node_latency=0.4e-6, node_bandwidth=8e9)
IDEAL = Network(source="given", latency=0.0, bandwidth=1e17, node_latency=0.0, node_bandwidth=1e17)
_TO_THE_ROOT = "../" * 64  # SimGrid opens no absolute path.
_FIGURES = ("latency", "bandwidth", "node_latency", "node_bandwidth")


@dataclass(frozen=True)
class Cluster:
    ranks: int = 1
    ranks_per_node: int | None = None
    latency: float | None = None
    bandwidth: float | None = None
    platform: Path | None = None
    launcher: str | None = None  # For real runs. `{np}` stands for the number of ranks.

    def __post_init__(self) -> None:
        for option, number in (("--np", self.ranks), ("--ranks-per-node", self.ranks_per_node)):
            if number is not None and number < 1:
                raise InputError(f"{option} {number}: give 1 or more.")
        if not 0 <= (self.latency or 0) < math.inf or not (self.bandwidth is None or 0 < self.bandwidth < math.inf):
            raise InputError("Give a --latency of 0 or more, and a --bandwidth above 0.")
        if self.platform and self.names_figures:
            raise InputError("--platform describes the whole network. Leave out --latency and --bandwidth.")
        if self.platform and not self.platform.is_file():
            raise InputError(f"--platform {self.platform}: no such file.")

    @property
    def names_figures(self) -> bool:
        return self.latency is not None or self.bandwidth is not None

    def per_node(self, threads: int = 1, cores: int | None = None) -> int:
        """Unless the user says otherwise, each node is filled as this machine would be, and a platform's has one."""
        filled = 1 if self.platform else max((cores or len(os.sched_getaffinity(0))) // threads, 1)
        return min(self.ranks_per_node or filled, self.ranks)

    def network(self, measured: Network | None = None) -> Network:
        """What the user gave comes first, then what was measured, then the default."""
        if self.platform:
            return Network(source="platform", platform=str(self.platform))
        given = Network(source="given", latency=self.latency, bandwidth=self.bandwidth)
        sources = [each for each in (given, measured, DEFAULT) if each]
        figures = {
            name: next(value for each in sources if (value := getattr(each, name)) is not None) for name in _FIGURES
        }
        return replace(measured or DEFAULT, **figures, **({"source": "given"} if self.names_figures else {}))

    def command(self, default: list[str]) -> tuple[str, ...]:
        """What goes before the executable in a real run."""
        try:
            words = shlex.split(self.launcher) if self.launcher else default
        except ValueError as error:
            raise InputError(f"--launcher: {error}.") from error
        words = words if any("{np}" in word for word in words) else [*words, "-n", "{np}"]
        return tuple(word.replace("{np}", str(self.ranks)) for word in words)


def platform_text(network: Network, nodes: int) -> str:
    """Each node has one link to a switch that never limits. A message crosses two of them."""
    if network.platform:
        return _read_platform(Path(network.platform))
    assert network.latency is not None
    return f"""<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node-" suffix="" radical="0-{nodes - 1}" speed="1Gf"
           bw="{network.bandwidth}Bps" lat="{network.latency / 2}s"
           loopback_bw="{network.node_bandwidth}Bps" loopback_lat="{network.node_latency}s"/>
</platform>
"""


def _read_platform(path: Path) -> str:
    """SimGrid gets a copy, without a byte-order mark. The files that it names are still those beside the original."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.search(r"<platform\b", text):
        raise InputError(f"--platform {path} is not a SimGrid platform: it has no <platform> element.")
    folder = _TO_THE_ROOT + html.escape(str(path.absolute().parent))
    return re.sub(r"""(file\s*=\s*["'])(?=[^/"'])""", lambda found: f"{found[1]}{folder}/", text) + "\n"
