"""Bounds that pass through the C, C++ and Fortran runtimes, whose effects are in library.toml."""

import pytest
from conftest import loop_at

CXX_HEAD = "".join(
    f"#include <{name}>\n"
    for name in "cstdio cstdlib cstring filesystem fstream iostream map memory sstream stdexcept string".split()
)
# Each sets `n`. Standard input, and the file `in`, hold "12\n3\n".
CXX = {
    "cin, then scanf": ('std::string line; getline(std::cin, line); if (scanf("%d", &n) != 1) return 1;', 3, True),
    "standard input reopened": ('freopen("in", "r", stdin); scanf("%d", &n);', 12, True),
    "standard output reopened": ('freopen("out", "w", stdout); fprintf(stdout, "7"); fflush(stdout); std::ifstream("out") >> n;', 7, True),
    "two streams on one buffer": ("std::stringbuf text; std::ostream(&text) << 8; n = stoi(text.str());", 8, False),
    "a string that throws": ('try { std::string s; s.insert(10, "x"); n = 7; } catch (std::out_of_range&) { n = 9; }', 9, True),
    "an exception's message": ('try { throw std::runtime_error("four"); } catch (std::exception& e) { n = strlen(e.what()); }', 4, True),
    "strings moved and joined": ('std::string a = "1", b = std::move(a); b += std::to_string(1); a.swap(b); n = stoi(a);', 11, True),
    "a map of strings": ('std::map<std::string, std::unique_ptr<int>> m; m["a"].reset(new int(5)); m["b"].reset(new int(6)); n = *m.at("b");', 6, True),
    "a file's existence": ('n = 2 + std::filesystem::exists("in");', 3, True),
    "%n": ('char text[9]; snprintf(text, 9, "abc%n", &n);', 3, False),
    "sorted structs": ('struct P { int key; double x; } p[3] = {}; p[0].key = 2; p[0].x = 6.5; qsort(p, 3, sizeof *p, [](const void *a, const void *b) { return *(int *)a - *(int *)b; }); n = p[2].x;', 6, True),
    "structs shifted by a field": ('struct P { int a, b, c; } p[3] = {}; p[0].a = 7; volatile long k = 2; memmove(&p[0].b, p, k * sizeof *p); n = p[0].b;', 7, True),
    "a large struct copied": ('struct S { double u[99]; int m; } a, b; a.u[5] = 2.5; a.m = 3; b = a; n = b.m * b.u[5];', 7, True),
    "another object's method": ('struct S { int m; int (*get)(S *); } a{4, [](S *s) { return s->m; }}, b{5, [](S *s) { return ++s->m; }}; S *volatile p = &a; p = &b; p->get(p); b.get(&a); n = a.m + b.m;', 11, True),
    "putenv": ('static char pair[] = "K=4"; putenv(pair); pair[2] = 56; n = atoi(getenv("K"));', 8, True),
}  # fmt: skip
FORTRAN = {
    "unit 6 reopened": ("open (6, file='out'); write (6, *) 7; close (6); open (9, file='out'); read (9, *) n", 7),
    "a failed deallocation": ("text = ''; deallocate (v, stat=n, errmsg=text); n = min(len_trim(text), 5)", 5),
    "a growing array": ("v = [1]; v = [v, 2]; v = [v, 3]; n = sum(v)", 6),
    "components copied": ("allocate (a%v(2)); a%v = 4; a%x = 2.5; b = a; a%v = 1; n = b%v(2) * b%x", 10),
    "only a real component copied": ("allocate (a%v(2)); a%x = 2.5; b = a; n = 2 * b%x", 5),
    "nested components copied": ("allocate (a%inner); a%inner%v = [3, 8]; b = a; a = b%inner; n = a%v(2)", 8),
    "components reversed": ("c(1)%v = [6]; c(2)%v = [7]; c = c(2:1:-1); n = c(2)%v(1)", 6),
    "a source's components": ("a%v = [9]; allocate (s, source=a); call move_alloc(s, t); n = t%v(1)", 9),
    "a reshaped array": ("v = [2, 3]; m = reshape([1, 2, 3, 4], [v(1), v(2)], pad=v); n = m(2, 3) + size(m)", 9),
    "a type-bound call": ("allocate (s); call s%set(13); n = s%size", 13),
}


@pytest.mark.parametrize("name", CXX)
def test_cxx(project, name):
    code, iterations, exact = CXX[name]
    text = (
        f"{CXX_HEAD}int main() {{ int n = 0; {code}\nvolatile double x = 0; for (int i = 0; i < n; i++) x = x + i; }}"
    )
    stdin = project.write("in", "12\n3\n")
    result = project.compare(project.write("a.cpp", text), stdin=None if "freopen" in code else stdin)
    row = loop_at(result, text.count("\n") + 1, "a.cpp")
    assert (row.iterations, row.exact) == (iterations, exact)


@pytest.mark.parametrize("name", FORTRAN)
def test_fortran(project, name):
    code, iterations = FORTRAN[name]
    source = project.write("a.f90", f"""
        module kinds
          type thing
            integer :: size = 1
            real :: x
            integer, allocatable :: v(:)
            type(thing), allocatable :: inner
          contains
            procedure :: set
          end type
        contains
          subroutine set(self, size)
            class(thing) :: self
            integer :: size
            self%size = size
          end subroutine
        end module
        use kinds
        class(thing), allocatable :: s, t
        type(thing) :: a, b, c(2)
        integer, allocatable :: v(:), m(:, :)
        character(40) :: text
        {code}
        do i = 1, n
          x = i * 0.5
        end do
        end
    """)  # fmt: skip
    result = project.compare(source)
    row = loop_at(result, 23)
    assert result.minicore_seconds is not None
    assert (row.iterations, row.exact) == (iterations, True)
