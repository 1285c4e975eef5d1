"""How an MPI run's time and memory are spread over its ranks, and its messages."""

from msgspec.structs import astuple
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from loopcast.results.ranks import Network, Ranks
from loopcast.results.schema import Result
from loopcast.views.tables import table
from loopcast.views.words import count, duration, place

_MOST_MESSAGES = 10
_SOURCES = {"default": "a typical one", "given": "as given", "measured": "measured"}


def _link(latency: float | None, bandwidth: float | None) -> str:
    return f"{1e6 * (latency or 0):.3g} µs and {decimal(round(bandwidth or 0))}/s"


def network_text(network: Network, summary: Ranks) -> str:
    if network.platform:
        return f"the platform {network.platform}"
    links = [f"{_link(network.latency, network.bandwidth)} between nodes"] * (summary.nodes != 1)
    if summary.nodes == 1 or summary.ranks_per_node != 1:
        links.append(f"{_link(network.node_latency, network.node_bandwidth)} within a node")
    links += [f"{duration(network.startup_seconds)} to launch"] * bool(network.startup_seconds)
    return f"{', '.join(links)} ({_SOURCES[network.source]})"


def summary_lines(result: Result) -> dict[str, str]:
    if not (summary := result.mpi):
        return {}
    nodes = f" on {summary.nodes:,} node{'s' * (summary.nodes != 1)}" if summary.nodes else ""
    lines = {"Ranks": f"{result.ranks:,}{nodes}, with {summary.library}"}
    if summary.steps and summary.simulated_steps != summary.steps:
        lines["Ranks"] += f"; {summary.simulated_steps:,} of {summary.steps:,} steps simulated"
    if summary.network:
        lines["Network"] = network_text(summary.network, summary)
    if summary.node_bytes is not None and result.peak_bytes is not None:
        lines["Memory"] = f"{decimal(result.peak_bytes)} a rank, {decimal(summary.node_bytes)} a node"
    return lines


def _spreads(summary: Ranks) -> Table:
    times = {
        "Compute": summary.compute_seconds,
        "Communication" if summary.waiting_seconds else "In MPI calls": summary.communication_seconds,
        "Waiting": summary.waiting_seconds,
    }
    rows = [[name, *map(duration, astuple(spread))] for name, spread in times.items() if spread]
    if summary.peak_bytes:
        rows.append(["Memory", *(decimal(round(each)) for each in astuple(summary.peak_bytes))])
    return table(["Per rank"], ["Minimum", "Mean", "Maximum"], rows)


def _messages(result: Result) -> Table:
    ordered = sorted(result.messages, key=lambda row: (-(row.seconds or 0), -row.bytes, -row.calls))
    more, is_timed, rows = len(ordered[_MOST_MESSAGES:]), any(row.seconds for row in ordered), []
    figures = ["Calls", "Bytes", *["Time"] * is_timed, *["Real calls", "Real time"] * bool(result.comparison)]
    for row in ordered[:_MOST_MESSAGES]:
        cells = {
            "Calls": count(row.calls, row.exact),
            "Bytes": "~" * (not row.exact) + decimal(row.bytes),
            "Time": duration(row.seconds or 0),
            "Real calls": count(row.measured_calls or 0),
            "Real time": duration(row.measured_seconds or 0),
        }
        rows.append([place(row.file, row.line) or row.function or "", row.call, *(cells[each] for each in figures)])
    return table(["Message", "Call"], figures, rows, f"{more} more calls are in --json." * bool(more))


def show(result: Result, console: Console) -> None:
    if result.mpi:
        console.print(_spreads(result.mpi))
    if result.messages:
        console.print(_messages(result))
