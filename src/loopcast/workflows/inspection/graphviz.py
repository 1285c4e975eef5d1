"""Draws a graph."""

from loopcast.errors import LoopcastError
from loopcast.toolchain.compilers import find_tool
from loopcast.toolchain.workshop import Workshop


def command() -> list[str]:
    return [find_tool(("dot",), "Install Graphviz (on Debian and Ubuntu: apt install graphviz), or ask for DOT.")]


def svg(workshop: Workshop, dot: str) -> str:
    source = workshop.cache.draft() / "graph.dot"
    source.write_text(dot, encoding="utf-8")
    done = workshop.run([*command(), "-Tsvg", source])
    if done.returncode:
        raise LoopcastError(f"Graphviz could not draw the graph. Ask for DOT instead. It said: {done.stderr.strip()}")
    return done.stdout
