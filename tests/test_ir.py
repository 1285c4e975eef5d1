"""Reading a module and printing it gives one that LLVM accepts, and that behaves the same."""

import random

import llvmlite.binding as llvm
import pytest
from conftest import EXAMPLES

from loopcast.analysis.regions import Pointer
from loopcast.ir.printer import print_module
from loopcast.ir.reader import read_module
from loopcast.ir.types import Layout

C = r"""
#include <complex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
typedef float four __attribute__((vector_size(16)));
struct __attribute__((packed)) odd { char c; long l; unsigned bits : 3; } odd = {1, 2, 3};
struct big { double x[9]; };
_Thread_local int local = 4;
const char *words[] = {"a, \"b\" %0 @1 {[(<", "\xff"};
int été(int n, ...) { va_list a; va_start(a, n); n += va_arg(a, int) + va_arg(a, double); va_end(a); return n; }
int other(int, ...) __attribute__((alias("été")));
__attribute__((noinline)) struct big twice(struct big b) { for (int i = 0; i < 9; i++) b.x[i] *= 2; return b; }
int main(int argc, char **argv) {
  static void *labels[] = {&&one, &&two};
  four v = {1, 2, 3, argc}; v = __builtin_shufflevector(v * v, v, 3, 2, 5, 0);
  atomic_int a = 1; int expected = 3; a += 2; atomic_compare_exchange_strong(&a, &expected, 9);
  atomic_thread_fence(memory_order_seq_cst);
  int r = argc, sized[argc + 3]; __asm__ volatile("# %0, \"label %%1\"" : "+r"(r) : : "memory");
  __asm__ goto("" : : : : one);
  __int128 wide = (__int128)argc << 90; long double complex z = argc + 2.0L * I; sized[argc] = 5;
  int *aligned = __builtin_assume_aligned(sized, 4);
  goto *labels[argc & 1];
one: r += 10;
two: switch (argc + r) { case 1: r = 7; break; case 2: case -5: r *= 3; break; default: r--; }
  printf("%g %d %d %d %d %Lg %g %s %ld\n", v[0] + v[2], a, r, other(1, 2, 3.0) + local, (int)(wide >> 88) + aligned[argc],
         creall(z * z), twice((struct big){{argc}}).x[0], words[argc - 1], odd.l + odd.bits);
}
"""
CXX = r"""
#include <functional>
#include <iostream>
#include <map>
#include <stdexcept>
struct Base { virtual ~Base() { std::cout << "gone\n"; } virtual int f() const = 0; };
struct Derived : virtual Base { int f() const override { throw std::range_error("far"); } };
static std::map<std::string, std::function<int(int)>> table{{"k", [](int x) { return x + 1; }}};
int main(int argc, char**) {
  try { Derived d; const Base& b = d; return b.f(); }
  catch (const std::logic_error&) { return 1; }
  catch (const std::exception& e) { std::cout << e.what() << table["k"](argc) << '\n'; }
}
"""
FORTRAN = """
module shapes
  type, abstract :: shape
  contains
    procedure(measure), deferred :: area
  end type
  type, extends(shape) :: square
    real, allocatable :: sides(:)
  contains
    procedure :: area
  end type
  abstract interface
    real function measure(self)
      import shape
      class(shape), intent(in) :: self
    end function
  end interface
contains
  real function area(self)
    class(square), intent(in) :: self
    area = product(self%sides)
  end function
end module
program main
  use shapes
  class(shape), allocatable :: s
  complex(8) :: z(3) = [(cmplx(i, -i, 8), i = 1, 3)]
  character(:), allocatable :: text
  allocate (s, source=square([2.0, 3.0]))
  text = trim('area ') // '='
  where (real(z) > 1) z = z**2
  do i = 1, nint(s%area())
    print *, text, i, sum(z)
  end do
end program
"""
PROGRAMS = {"all.c": ("c", C), "all.cpp": ("c++", CXX), "all.f90": ("fortran", FORTRAN)}


@pytest.mark.parametrize("flags", ["-O0", "-O1 -g", "-O3 -g -ffast-math"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_round_trip(project, name, flags):
    language, text = PROGRAMS[name]
    compiler = project.request(EXAMPLES)[0].compiler(language)
    project.shell(*compiler, *flags.split(), "-S", "-emit-llvm", project.write(name, text), "-o", "before.ll")
    module = read_module(str(llvm.parse_assembly((project.folder / "before.ll").read_text())))
    assert print_module(read_module(print_module(module))) == print_module(module)
    project.write("after.ll", print_module(module))
    project.write("bare.ll", print_module(module, debug=False))
    outputs = set()
    for version in ("before", "after", "bare"):
        llvm.parse_assembly((project.folder / f"{version}.ll").read_text(), llvm.create_context()).verify()
        project.shell(*compiler, "-c", "-w", f"{version}.ll", "-o", "unit.o")
        project.shell(*(compiler if language == "fortran" else ["c++"]), "unit.o", "-o", version)
        outputs.add(project.shell(f"./{version}"))
    assert len(outputs) == 1 and outputs != {""}


@pytest.mark.parametrize("name", PROGRAMS)
def test_all_of_it_can_be_predicted(project, name):
    result = project.compare(project.write(name, PROGRAMS[name][1]), time="sampled")
    assert result.seconds and any(row.count for row in result.blocks)


def test_layout_is_llvms():
    def random_type(depth):
        kind = rng.randrange(4 if depth else 1)
        members = ", ".join(random_type(depth - 1) for _ in range(rng.randint(1, 4))) if kind else ""
        scalar = rng.choice("i1 i8 i16 i24 i32 i64 i128 ptr half float double".split())
        return [
            rng.choice([scalar, f"<{rng.randint(1, 5)} x {scalar.replace('24', '8')}>"]),
            f"{{ {members} }}",
            f"<{{ {members} }}>",
            f"[3 x {{ {members} }}]",
        ][kind]

    rng = random.Random(1)
    llvm.initialize_native_target()
    target = llvm.Target.from_default_triple().create_target_machine().target_data
    for type_ in (random_type(3) for _ in range(200)):
        module = llvm.parse_assembly(f"@x = external global {type_}")
        assert Layout({}).size(type_) == target.get_abi_size(module.get_global_variable("x").global_value_type), type_


def test_regions_that_share_a_byte_overlap():
    def random_access():
        """An abstract access, and one concrete access that it stands for."""
        pointer, at = Pointer(1), 0
        if rng.random() < 0.5:
            pointer, at = pointer.moved(0, 48), 48 * rng.randrange(3)
        offset, size = rng.choice([0, 8, 12, 32]), rng.choice([1, 4, 8])
        pointer, at = pointer.moved(offset), at + offset
        if rng.random() < 0.5:
            pointer, at = pointer.narrowed(2 * size).moved(0, size), at + size * rng.randrange(2)
        return pointer.reach(size), set(range(at, at + size))

    rng, apart = random.Random(2), 0
    for _ in range(5000):
        (first, touched), (second, also_touched) = random_access(), random_access()
        assert first.overlaps(second) or touched.isdisjoint(also_touched)
        apart += not first.overlaps(second)
    assert apart > 2000
