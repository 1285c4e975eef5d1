"""The routines of BLAS whose work follows from the sizes that they are given."""

from typing import NamedTuple


class Routine(NamedTuple):
    options: int  # Arguments before the sizes, in Fortran. CBLAS has one more where there are any.
    sizes: int
    operations: int  # For each element of the sizes' product.
    words: int  # That it reads or writes for each, where it uses none twice.


ROUTINES = {
    "dgemm": Routine(2, 3, 2, 0), "dgemv": Routine(1, 2, 2, 1), "daxpy": Routine(0, 1, 2, 2),
    "ddot": Routine(0, 1, 2, 2), "dnrm2": Routine(0, 1, 2, 1), "dscal": Routine(0, 1, 1, 1),
    "dcopy": Routine(0, 1, 1, 2),
}  # fmt: skip


def routine_name(symbol: str) -> str:
    """A key of `ROUTINES`, if the symbol is one of them."""
    return symbol.removeprefix("cblas_").removesuffix("_")


def size_arguments(symbol: str) -> range:
    """Counted from 1. There are none if it is no such routine."""
    routine = ROUTINES.get(routine_name(symbol), Routine(0, 0, 0, 0))
    first = 1 + routine.options + bool(routine.options and symbol.startswith("cblas_"))
    return range(first, first + routine.sizes)
