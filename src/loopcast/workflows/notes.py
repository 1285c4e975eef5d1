"""The assumptions behind an answer, in words."""

from loopcast.analysis.frequency import GUESSED_TRIPS
from loopcast.analysis.outline import Note
from loopcast.execute.channel import Flag
from loopcast.results.schema import Assumption
from loopcast.workflows import provenance
from loopcast.workflows.program import Program

# By the kind of note: a stable id, and the text.
_TEXTS = {
    "error": ("error-exit", "This error exit tests skipped data, and is assumed not to be taken."),
    "status": ("exit-status", "The exit status depends on skipped numbers, and is ignored."),
    "skip": ("cut-branch", "This branch depends on the computation. The counts of its arms are estimates."),
    "force": (
        "cut-branch-with-loops",
        "This branch depends on the computation, and has loops in its arms. Their counts are estimates.",
    ),
    "recursion": (
        "cut-recursion",
        "How deep this recursion goes depends on the computation. Its counts are estimates.",
    ),
    "stay": ("cut-exit", "The program may end here, depending on the computation. It is counted as going on."),
    "stop": ("cut-stop", "The program may give up here, depending on the computation. It is assumed to go on."),
    "limit": ("cut-loop", f"The computation ends this loop. Its counts rest on a guess of {GUESSED_TRIPS} iterations."),
    "assumed": ("assumed-iterations", "This loop makes the iterations that --assume gave it."),
    "observed": ("observed-iterations", "This loop is counted with the iterations that it made in a real run."),
    "capped": (
        "cap-comes-first",
        "This loop is taken to run to its cap: its tolerance is zero, or its test changes too late or slowly.",
    ),
    "dropped": (
        "dropped-call",
        "{name} works on skipped data. Counts that depend on what it calls or throws are estimates.",
    ),
    "clock": ("clock", "Counts that depend on {name} vary with the clock."),
    "entropy": ("entropy", "Counts that depend on {name} may vary from run to run."),
    "unknown": (
        "unknown-call",
        "What {name} does is not known. It really runs, and counts that depend on it are estimates.",
    ),
    "released": ("released-call", "--libcalls let {name} go. Counts that depend on what it may write are estimates."),
    "message": ("message", "Counts that depend on {name} vary with the rank, and with what other ranks send."),
    "order": ("thread-order", "Counts that depend on this vary with the order in which threads run."),
    "wildcard": ("any-source", "A receive takes any source, so counts that depend on what {name} brings may vary."),
    "arrival": ("message-order", "Counts that depend on {name} vary with when messages arrive."),
    "reduction": ("reduction-order", "{name} may add in any order. Counts that depend on its rounding are estimates."),
    "datatype": (
        "derived-type",
        "Data in a derived type may be misplaced. Counts that depend on {name} are estimates.",
    ),
    "varying": ("mpi-library", "Counts that depend on {name} vary with the MPI library or the nodes."),
    "dimensions": (
        "mpi-library",
        "MPI libraries answer this {name} differently. Counts that depend on it are estimates.",
    ),
    "command": ("command", "{name} starts no program here. Counts that depend on its results are estimates."),
    "address": ("address", "Counts that depend on this address vary with where memory is placed."),
    "rounding": (
        "rounding",
        "The compiler may reorder arithmetic in this file. Counts that depend on it are estimates.",
    ),
    "outside": (
        "outside-caller",
        "A library or a signal may call the program's functions. Their counts are estimates.",
    ),
    "output": ("output-time", "This output is timed as written to a scratch folder. Waiting for the disk is left out."),
    "allocation": (
        "skipped-allocation",
        "This use of the heap depends on the computation, and is left out of the memory.",
    ),
}
_FLAGS = {
    Flag.THREADS_VARY: (
        "threads-vary",
        "The runtime chooses the number of threads, or the program ends while some run. All counts are estimates.",
    ),
    Flag.READ_STDIN: ("empty-stdin", "The program read its standard input, which was empty. Give one with --stdin."),
    Flag.TRIED_PROGRAM: (
        "command-not-run",
        "The program tried to start another one. It was not started, and its time is left out.",
    ),
}
VIEW_DIFFERS = Assumption(
    "files-differ", None, None,
    "The program read random bytes, the system's state, or files that predict cannot show as a real run would. "
    "All counts are estimates.",
)  # fmt: skip
_OPTIMISED = Assumption(
    "optimised-input", None, None,
    "The input is already optimised. Rows are the loops of that IR, and iterations count their headers.",
)  # fmt: skip


def of_program(program: Program) -> list[Assumption]:
    unmatched = program.choices.unmatched(program.names(defined=True)) if program.choices.functions else []
    text = "{} matches no function. Small helpers are inlined: name their callers."
    listed = [Assumption("unmatched-name", word.file, word.line, text.format(word.text)) for word in unmatched]
    return listed + [_OPTIMISED] * program.was_optimised + provenance.assumptions(program)


def assumptions(notes: list[Note], flags: Flag) -> list[Assumption]:
    listed = []
    # Flags such as -march=native loosen every line of arithmetic, so the first in a file stands for the rest.
    loose = {note.place and note.place.file: note for note in reversed(notes) if note.kind == "rounding"}
    for note in notes:
        if note.kind in _TEXTS and (note.kind != "rounding" or loose[note.place and note.place.file] is note):
            (name, text), place = _TEXTS[note.kind], note.place
            text = text.format(name=note.name or "this call")
            listed.append(Assumption(name, place and place.file, place and place.line, text))
    listed += [Assumption(name, None, None, text) for flag, (name, text) in _FLAGS.items() if flag in flags]
    return list(dict.fromkeys(listed))
