"""The slice keeps what control needs and drops the numbers beside it, in programs written as people write them."""

from dataclasses import replace

import pytest
from conftest import loop_at
from test_generated import assert_minicores_are_exact

from loopcast.analysis import exactness
from loopcast.analysis.slice import Depth
from loopcast.execute.run import Invocation
from loopcast.ir.model import CALLS, Instruction
from loopcast.ir.types import is_real

ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fneg")


def slice_of(project, files, build=None, **words):
    with project.program(files, **build or {}) as program:
        program.context = replace(program.context, **{key: frozenset(text.split()) for key, text in words.items()})
        return program.slice(Depth.ARITHMETIC)


def kept(piece):
    return [each for each in piece.kept if isinstance(each, Instruction)]


def kept_calls(piece):
    return {each.args[0][1:] for each in kept(piece) if each.op in CALLS}


def arithmetic_in(piece):
    """The functions in which the slice computes with real numbers."""
    return {
        each.function.symbol
        for each in kept(piece)
        if each.op in ARITHMETIC or (is_real(each.type) and each.args[0].startswith("@llvm.fmuladd"))
    }


def doubts_on_loops(piece, symbol):
    doubts = exactness.find_doubts(piece)
    masks = exactness.taint(piece, doubts)
    loops = [loop for loop in piece.graph.calls.inductions if loop.header.function.symbol == symbol]
    assert loops
    return {doubt.kind for loop in loops for bit, doubt in enumerate(doubts) if masks[loop.body] >> bit & 1}


CONTROLLED = """
    #include <stdio.h>
    #include <stdlib.h>
    void plot(double *), tune(int *), visit(void (*)(int)), give_up(void) __attribute__((noreturn));
    int ask(void), MPI_Barrier(int), MPI_Win_fence(int, int);
    double u[1000], v[1000];
    void relax(int n) { for (int i = 1; i < n; i++) u[i] = u[i - 1] * 0.5; }
    void damp(int n) { for (int i = 1; i < n; i++) v[i] = v[i] * 0.5; }
    void tuned(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    void asked(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    void visited(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    int main(int argc, char **argv) {
      int n = atoi(argv[1]), m = 3;
      for (int t = 0; t < n; t++) { relax(n); relax(n / 2); damp(n); plot(u); }
      tune(&m); tuned(m); asked(ask()); visit(visited);
      printf("%g", v[5]);
      MPI_Barrier(0); MPI_Win_fence(0, 0);
      if (argc > 2) give_up();
      exit(0);
    }
"""
LET_GO = "plot tune ask visit give_up printf exit MPI_Barrier MPI_Win_fence"


def test_released_calls_go_and_leave_doubts(project):
    source = project.write("a.c", CONTROLLED)
    assert arithmetic_in(slice_of(project, source)) == {"relax"}
    piece = slice_of(project, source, released_calls=LET_GO)
    assert not arithmetic_in(piece)
    assert kept_calls(piece) & set(LET_GO.split()) == {"ask", "give_up", "exit", "MPI_Barrier", "MPI_Win_fence"}
    assert not doubts_on_loops(piece, "relax")
    assert doubts_on_loops(piece, "tuned") == {"released"}
    assert "released" in doubts_on_loops(piece, "asked")
    assert "outside" in doubts_on_loops(piece, "visited")


@pytest.mark.parametrize(("words", "computing"), [({"whole": "relax"}, "relax"), ({"kept_calls": "printf"}, "damp")])
def test_the_user_keeps_more(project, words, computing):
    piece = slice_of(project, project.write("a.c", CONTROLLED), released_calls=LET_GO, **words)
    assert arithmetic_in(piece) == {computing}


# Each has regular control, and takes its size from its arguments and its steps from its input.
C_SOLVER = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    typedef struct { long n; double *now, *next; } Field;
    typedef struct Level { long n; double *u, *f; struct Level *coarser; } Level;
    typedef struct { double dt; long steps; void (*kernel)(Field *, double); Field *field; double energy; } Run;
    static void *xmalloc(size_t bytes) { void *p = malloc(bytes); if (!p) { perror("malloc"); exit(1); } return p; }
    static void *zeroed(size_t bytes) { return memset(xmalloc(bytes), 0, bytes); }
    static Field *new_field(long n) {
      Field *f = zeroed(sizeof *f);
      f->n = n; f->now = zeroed(n * sizeof(double)); f->next = zeroed(n * sizeof(double));
      return f;
    }
    static Level *new_level(long n) {
      Level *l = xmalloc(sizeof *l);
      l->n = n; l->u = zeroed(n * sizeof(double)); l->f = zeroed(n * sizeof(double));
      l->coarser = n > 4 ? new_level(n / 2) : NULL;
      return l;
    }
    static void smooth(Level *l) { for (long i = 1; i < l->n - 1; i++) l->u[i] = (l->u[i - 1] + l->u[i + 1] - l->f[i]) / 2; }
    static void cycle(Level *l) {
      smooth(l);
      if (!l->coarser) return;
      for (long i = 0; i < l->coarser->n; i++) l->coarser->f[i] = l->f[2 * i] - l->u[2 * i];
      cycle(l->coarser);
      for (long i = 0; i < l->coarser->n; i++) l->u[2 * i] += l->coarser->u[i];
      smooth(l);
    }
    static void diffuse(Field *f, double dt) { for (long i = 1; i < f->n; i++) f->next[i] = f->now[i] + dt * f->now[i - 1]; }
    static void advect(Field *f, double dt) { for (long i = 2; i < f->n; i++) f->next[i] = f->now[i] - dt * f->now[i - 2]; }
    static const struct { const char *name; void (*kernel)(Field *, double); } kernels[] = {{"diffuse", diffuse}, {"advect", advect}};
    int main(int argc, char **argv) {
      Run *run = zeroed(sizeof *run);
      long n = 8;
      for (int c; (c = getopt(argc, argv, "n:k:")) != -1;)
        if (c == 'n') n = atol(optarg);
        else for (int k = 0; k < 2; k++) if (!strcmp(optarg, kernels[k].name)) run->kernel = kernels[k].kernel;
      if (scanf("%lf %ld", &run->dt, &run->steps) != 2) return 1;
      run->field = new_field(n);
      Level *top = new_level(n);
      for (long t = 0; t < run->steps; t++) {
        Field *f = run->field;
        run->kernel(f, run->dt);
        double *swapped = f->now; f->now = f->next; f->next = swapped;
        cycle(top);
        for (long i = 0; i < f->n; i++) run->energy += f->now[i] * top->u[i];
      }
      printf("%g\\n", run->energy);
    }
"""
CXX_SOLVER = """
    #include <iostream>
    #include <memory>
    #include <numeric>
    #include <sstream>
    #include <vector>
    struct Particle { double x = 0, v = 1; int kind = 0; };
    struct Options { double dt; long steps; };
    class Grid {
      long rows_, columns_;
      std::vector<double> cells_;
     public:
      Grid(long rows, long columns) : rows_(rows), columns_(columns), cells_(rows * columns, 1.0) {}
      long rows() const { return rows_; }
      long columns() const { return columns_; }
      double &operator()(long i, long j) { return cells_[i * columns_ + j]; }
    };
    struct Model { virtual ~Model() = default; virtual void step(double dt) = 0; virtual double energy() = 0; };
    struct Heat : Model {
      Grid now, next;
      explicit Heat(long n) : now(n, n), next(n, n) {}
      void step(double dt) override {
        for (long i = 1; i < now.rows(); i++)
          for (long j = 0; j < now.columns(); j++) next(i, j) = now(i, j) + dt * now(i - 1, j);
        std::swap(now, next);
      }
      double energy() override { return now(1, 1); }
    };
    struct Gas : Model {
      std::vector<Particle> particles;
      std::vector<std::vector<double>> bands;
      explicit Gas(long n) : particles(n * n), bands(3, std::vector<double>(n * n)) {}
      void step(double dt) override {
        for (auto &p : particles) p.x += dt * p.v;
        for (auto &band : bands)
          for (std::size_t i = 0; i < band.size(); i++) band[i] = band[i] * 0.5 + particles[i].x;
      }
      double energy() override { return std::accumulate(bands[0].begin(), bands[0].end(), 0.0); }
    };
    int main(int, char **argv) {
      long n;
      Options options;
      std::istringstream(argv[2]) >> n;
      std::cin >> options.dt >> options.steps;
      std::vector<std::unique_ptr<Model>> models;
      models.push_back(std::make_unique<Heat>(n));
      models.push_back(std::make_unique<Gas>(n));
      for (long t = 0; t < options.steps; t++)
        for (auto &model : models) model->step(options.dt);
      for (auto &model : models) std::cout << model->energy() << std::endl;
    }
"""
FORTRAN_SOLVER = """
    module mesh
      implicit none
      type patch
        integer :: n
        real(8) :: total
        real(8), allocatable :: u(:, :), f(:, :)
      end type
      type(patch), allocatable :: levels(:)
      real(8), pointer :: now(:), next(:)
      integer :: depth = 3
    contains
      subroutine create(p, n)
        type(patch), intent(out) :: p
        integer, intent(in) :: n
        p%n = n
        allocate (p%u(n, n), p%f(n, n))
        p%u = 0
        p%f = 1
      end subroutine
      subroutine smooth(u, f)
        real(8) :: u(:, :), f(:, :)
        integer :: j
        do j = 2, size(u, 2) - 1
          u(:, j) = (u(:, j - 1) + u(:, j + 1) - f(:, j)) / 2
        end do
      end subroutine
      recursive subroutine v_cycle(k)
        integer, intent(in) :: k
        integer :: i, j
        call smooth(levels(k)%u, levels(k)%f)
        levels(k)%total = sum(levels(k)%u)
        if (k == depth) return
        do j = 1, levels(k + 1)%n
          do i = 1, levels(k + 1)%n
            levels(k + 1)%f(i, j) = levels(k)%f(2 * i, 2 * j) - levels(k)%u(2 * i, 2 * j)
          end do
        end do
        call v_cycle(k + 1)
      end subroutine
    end module
    subroutine advect
      use mesh
      real(8) :: dt, history(100)
      real(8), pointer :: swapped(:)
      integer :: steps, i
      common /control/ dt, history, steps
      do i = 2, ubound(now, 1)
        next(i) = now(i) - dt * now(i - 1)
        history(mod(i, 100) + 1) = next(i) * dt
      end do
      swapped => now; now => next; next => swapped
    end subroutine
    program solver
      use mesh
      real(8) :: dt, history(100)
      integer :: steps, n, k, t
      character(20) :: word
      common /control/ dt, history, steps
      namelist /run/ dt, steps
      call get_command_argument(2, word)
      read (word, *) n
      read (*, run)
      allocate (levels(depth), now(n), next(n))
      now = 1; next = 1
      do k = 1, depth
        call create(levels(k), n / 2**(k - 1))
      end do
      do t = 1, steps
        call advect
        call v_cycle(1)
      end do
      print *, levels(1)%total, now(n)
    end program
"""
REGULAR = {
    "a.c": (C_SOLVER, "0.1 {}", 10**10),
    "a.cpp": (CXX_SOLVER, "0.1 {}", 10**5),
    "a.f90": (FORTRAN_SOLVER, "&run dt=0.1, steps={} /", 10**5),
}


def assert_precise(piece):
    assert not arithmetic_in(piece)
    assert {cut.kind for cut in piece.cuts.values()} <= {"error"}


def assert_exact(result):
    assert result.status == "complete"
    assert result.minicore_seconds is not None
    assert [row for row in (*result.loops, *result.blocks) if not row.exact] == []


@pytest.mark.parametrize("name", REGULAR)
def test_regular_programs_count_at_any_size(project, name):
    text, settings, huge = REGULAR[name]
    source = project.write(name, text)
    assert_precise(slice_of(project, source))
    assert_exact(
        project.compare(source, "-n", 16, "-k", "advect", stdin=project.write("in", settings.format(3) + "\n"))
    )
    result = project.predict(
        source, "-n", huge, "-k", "advect", stdin=project.write("in", settings.format(1000) + "\n")
    )
    assert_exact(result)
    assert max(row.iterations for row in result.loops) > 10**12


SPARSE_C = """
    #include <stdio.h>
    #include <stdlib.h>
    typedef struct { int rows, *start, *column; double *value; } Matrix;
    typedef struct { int next; double x; } Link;
    static void *allocate(size_t count, size_t size) { void *p = calloc(count, size); if (!p) abort(); return p; }
    static Matrix build(int n) {
      Matrix a = {n, allocate(n + 1, sizeof(int)), NULL, NULL};
      for (int i = 0, used = 0, room = 0; i < n; a.start[++i] = used)
        for (int j = i % 3; j < n; j += i + 1) {
          if (used == room) {
            room = 2 * room + 4;
            a.column = realloc(a.column, room * sizeof(int));
            a.value = realloc(a.value, room * sizeof(double));
          }
          a.column[used] = j; a.value[used++] = 1.0 / (1 + i + j);
        }
      return a;
    }
    static void multiply(const Matrix *a, const double *x, double *y) {
      for (int i = 0; i < a->rows; i++)
        for (int k = a->start[i]; k < a->start[i + 1]; k++) for (int r = a->column[k] % 2; r < 2; r++) y[i] += a->value[k] * x[a->column[k]];
    }
    int main(int argc, char **argv) {
      int n = atoi(argv[1]);
      Matrix a = build(n);
      double *x = allocate(n, sizeof *x), *y = allocate(n, sizeof *y);
      Link *links = allocate(n, sizeof *links);
      for (int i = 0; i < n; i++) links[i] = (Link){i - 1 - i % 3, 0.5 * i};
      for (int t = 0; t < 5; t++) {
        multiply(&a, x, y);
        for (int i = 0; i < n; i++)
          for (int k = i; k >= 0; k = links[k].next) { Link here = links[k]; here.x += 0.1 * y[k]; links[k] = here; x[i] += here.x; }
      }
      printf("%g\\n", x[0]);
    }
"""
SPARSE_CXX = """
    #include <algorithm>
    #include <cstdio>
    #include <cstdlib>
    #include <functional>
    #include <vector>
    struct Entry { int column; double value; };
    struct Node { std::vector<int> neighbours; std::vector<double> weights; double heat = 1; };
    int main(int, char **argv) {
      int n = std::atoi(argv[1]);
      std::vector<std::vector<Entry>> rows(n);
      std::vector<Node> nodes;
      for (int i = 0; i < n; i++) {
        Node node;
        for (int j = i % 3; j < n; j += i + 1) {
          rows[i].push_back({j, 1.0 / (1 + i + j)});
          node.neighbours.push_back(j);
          node.weights.push_back(0.5 * j);
        }
        nodes.push_back(node);
      }
      std::vector<double> x(n, 1.0), y;
      std::function<double(double)> damp = [&](double v) { return v / n; };
      for (int t = 0; t < 5; t++) {
        y.assign(n, 0.0);
        for (int i = 0; i < n; i++) {
          for (auto &entry : rows[i]) for (int r = entry.column % 2; r < 2; r++) y[i] += entry.value * x[entry.column];
          for (int j : nodes[i].neighbours)
            for (double weight : nodes[j].weights) nodes[i].heat += damp(weight * y[j]);
        }
        std::transform(y.begin(), y.end(), x.begin(), [](double v) { return v * 0.5; });
        x.swap(y);
      }
      std::printf("%g\\n", x[0] + nodes[0].heat);
    }
"""
SPARSE_FORTRAN = """
    module sparse
      type matrix
        integer, allocatable :: start(:), column(:)
        real(8), allocatable :: value(:)
        real(8) :: norm = 0
      end type
      type link
        integer :: next
        real(8) :: x
      end type
    contains
      function build(n) result(a)
        type(matrix) :: a
        allocate (a%start(n + 1), a%column(n * n), a%value(n * n))
        a%start(1) = 1
        do i = 1, n
          k = a%start(i)
          do j = 1, n, i
            a%column(k) = j; a%value(k) = 1d0 / (i + j); k = k + 1
          end do
          a%start(i + 1) = k
        end do
      end function
      function times(a, x) result(y)
        type(matrix), intent(in) :: a
        real(8) :: x(:), y(size(x))
        y = 0
        do i = 1, size(x)
          do k = a%start(i), a%start(i + 1) - 1
            y(i) = y(i) + a%value(k) * x(a%column(k))
          end do
        end do
      end function
    end module
    use sparse
    type(matrix) :: a, before
    type(link), allocatable :: links(:)
    real(8), allocatable :: x(:)
    character(20) :: word
    call get_command_argument(1, word)
    read (word, *) n
    a = build(n)
    allocate (x(n), source=1d0)
    allocate (links(n))
    do i = 1, n
      links(i) = link(i - 1 - mod(i, 3), 0.5d0 * i)
    end do
    do it = 1, 5
      before = a
      x = times(before, x) / n
      a%norm = before%norm + sum(x)
      k = n
      do while (k > 0)
        links(k)%x = links(k)%x + x(k)
        k = links(k)%next
      end do
    end do
    print *, x(1), links(n)%x
    end
"""
COPIED_STRUCTS = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <math.h>
    typedef struct { int n; double u[200]; int steps; } State;
    typedef struct { int cell; double x; } Body;
    typedef struct { int nx, ny; double dt; char name[32]; double cfl; int steps; } Config;
    static int by_cell(const void *a, const void *b) { return ((const Body *)a)->cell - ((const Body *)b)->cell; }
    static void alloc2(void ***out, int n, int m, size_t size) { char *d = calloc(n * m, size); *out = malloc(n * sizeof(void *)); for (int i = 0; i < n; i++) (*out)[i] = d + i * m * size; }
    static double bump(double x) { return x * x; }
    static void read_config(Config *c) {
      char line[100], key[32], value[32];
      while (fgets(line, sizeof line, stdin)) if (sscanf(line, "%31s = %31s", key, value) == 2) {
        if (!strcmp(key, "nx")) sscanf(value, "%d", &c->nx);
        else if (!strcmp(key, "dt")) sscanf(value, "%lf", &c->dt);
        else if (!strcmp(key, "name")) strcpy(c->name, value);
      }
    }
    int main(int argc, char **argv) {
      Config c = {10, 10, 0.1, "run", 0.5, 4};
      read_config(&c);
      double (*shape)(double) = argc > 3 ? sin : bump;
      double **u; int **width;
      alloc2((void ***)&u, c.nx, c.ny, sizeof(double)); alloc2((void ***)&width, c.nx, 2, sizeof(int));
      State now = {100, {0}, 3}, saved;
      Body *bodies = malloc(c.nx * sizeof *bodies), *old = malloc(c.nx * sizeof *old);
      for (int i = 0; i < c.nx; i++) { bodies[i].cell = i * 7 % 5; bodies[i].x = 0; width[i][0] = i % c.ny; }
      for (int t = 0; t < c.steps; t++) {
        saved = now;
        for (int i = 1; i < saved.n; i++) now.u[i] = shape(saved.u[i - 1] * c.dt);
        for (int i = 0; i < c.nx; i++) bodies[i].x += now.u[i % 100];
        qsort(bodies, c.nx, sizeof *bodies, by_cell);
        memcpy(old, bodies, c.nx * sizeof *old);
        for (int i = 0; i < c.nx; i++) for (int k = 0; k < old[i].cell; k++) for (int j = 0; j < width[i][0]; j++) u[i][j] += old[i].x;
        c.dt = c.cfl / (1 + u[1][0]);
        char file[64]; snprintf(file, sizeof file, "%s%d.txt", c.name, t);
        FILE *f = fopen(file, "w"); if (!f) return 1;
        for (int i = 0; i < c.nx; i++) fprintf(f, "%g\n", u[i][0]);
        fclose(f);
      }
    }
"""
CONTAINERS = r"""
    #include <algorithm>
    #include <array>
    #include <complex>
    #include <chrono>
    #include <deque>
    #include <fstream>
    #include <iomanip>
    #include <iostream>
    #include <list>
    #include <map>
    #include <memory>
    #include <valarray>
    #include <vector>
    struct Cell { int links; double mass; };
    struct Sim { std::string name; int n; double time = 0; std::array<double, 50> hist{}; int steps; std::shared_ptr<std::valarray<double>> u; };
    int main(int argc, char **argv) {
      Sim s; s.name = "wave"; s.n = std::stoi(argv[1]); s.steps = 4;
      s.u = std::make_shared<std::valarray<double>>(1.0, s.n);
      std::map<int, Cell> cells; std::list<Cell> queue; std::deque<double> window(s.n);
      std::vector<std::complex<double>> wave(s.n);
      std::vector<Cell> sorted;
      for (int i = 0; i < s.n; i++) { cells[i * 7 % 11].links++; queue.push_back({i % 3, 1}); sorted.push_back({i * 5 % 7, 0}); }
      auto start = std::chrono::steady_clock::now();
      for (int t = 0; t < s.steps; t++) {
        *s.u = *s.u * 0.5 + 1.0;
        for (auto &[key, cell] : cells) for (int k = 0; k < cell.links; k++) { cell.mass += (*s.u)[k]; }
        for (auto &cell : queue) for (int k = 0; k < cell.links; k++) cell.mass *= 1.5;
        for (auto &w : window) w = w * 0.25 + s.time;
        for (int i = 0; i < s.n; i++) { s.hist[i % 50] += window[i]; sorted[i].mass += window[i]; }
        std::sort(sorted.begin(), sorted.end(), [](auto &a, auto &b) { return a.links < b.links; });
        for (auto &cell : sorted) for (int k = 0; k < cell.links; k++) wave[k] += cell.mass;
        s.time += 0.1 * s.hist[0];
        std::ofstream out(s.name + std::to_string(t));
        for (auto &w : wave) out << std::setprecision(5) << w.real() << '\n';
      }
      std::cout << std::setw(4) << s.time << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << std::endl;
    }
"""
POLYMORPHIC = r"""
    module models
      implicit none
      type grid
        integer :: n
        real(8) :: dx
      end type
      type, abstract :: model
        type(grid) :: g
        real(8) :: time = 0
      contains
        procedure(stepper), deferred :: step
      end type
      abstract interface
        subroutine stepper(self)
          import
          class(model) :: self
        end subroutine
      end interface
      type, extends(model) :: heat
        real(8), allocatable :: u(:), v(:)
        integer, allocatable :: width(:)
      contains
        procedure :: step => heat_step
      end type
      type holder
        class(model), allocatable :: m
      end type
    contains
      subroutine heat_step(self)
        class(heat) :: self
        real(8), allocatable :: tmp(:)
        integer :: i, k
        do i = 2, self%g%n
          do k = 1, self%width(i)
            self%v(i) = self%u(i - 1) * self%g%dx
          end do
        end do
        call move_alloc(self%u, tmp); call move_alloc(self%v, self%u); call move_alloc(tmp, self%v)
        self%time = self%time + maxval(self%u)
      end subroutine
    end module
    use models
    type(holder) :: all(2)
    type(heat) :: h
    integer :: n, t, k, u
    real(8) :: dx
    character(30) :: file
    n = 9 + command_argument_count(); dx = 0.1
    h%g = grid(n, dx)
    allocate (h%u(n), h%v(n), h%width(n))
    h%u = 1; h%v = 1; h%width = 2
    allocate (all(1)%m, source=h)
    all(2)%m = h
    do t = 1, 4
      do k = 1, 2
        call all(k)%m%step()
      end do
      write (file, '(a,i0)') 'out', t
      open (newunit=u, file=trim(file))
      write (u, *) all(1)%m%time
      close (u)
    end do
    end
"""
VALUE_CLASSES = r"""
    #include <vector>
    #include <iostream>
    #include <fstream>
    #include <memory>
    #include <string>
    #include <map>
    #include <stdexcept>
    template <class T> class Array2 { std::size_t n_, m_; std::unique_ptr<T[]> d_; public:
      Array2(std::size_t n, std::size_t m) : n_(n), m_(m), d_(new T[n * m]()) {}
      Array2(const Array2 &o) : Array2(o.n_, o.m_) { std::copy(o.d_.get(), o.d_.get() + n_ * m_, d_.get()); }
      Array2 &operator=(Array2 o) { std::swap(d_, o.d_); n_ = o.n_; m_ = o.m_; return *this; }
      T &operator()(std::size_t i, std::size_t j) { if (i >= n_) throw std::out_of_range("i"); return d_[i * m_ + j]; }
      std::size_t rows() const { return n_; } };
    struct Vec3 { double x, y, z; Vec3 operator+(Vec3 o) const { return {x + o.x, y + o.y, z + o.z}; } };
    struct Body { Vec3 p, v; int id; std::vector<int> near; std::string name; };
    struct Params { double hist[40]; int n; int steps; void add(int i, double x) { hist[i % 40] += x; } };
    std::vector<double> operator*(double a, std::vector<double> v) { for (auto &x : v) x *= a; return v; }
    int main(int c, char **v) try {
      std::map<std::string, double> cfg; std::ifstream in("in"); std::string k, is; double x;
      while (in >> k >> is >> x) cfg[k] = x;
      Params p{}; p.n = cfg["nx"]; p.steps = cfg.at("nx");
      Array2<double> a(p.n, p.n), b(a); Array2<int> w(p.n, 1);
      std::vector<Body> bodies; std::vector<double> e(p.n), log;
      for (int i = 0; i < p.n; i++) { bodies.emplace_back(); bodies.back().near.assign(i % 3, i); w(i, 0) = i % 2; }
      for (int t = 0; t < p.steps; t++) {
        for (std::size_t i = 0; i < a.rows(); i++) for (int j = 0; j < w(i, 0); j++) { b(i, j) = a(i, j) + 1; p.add(i, b(i, j)); }
        a = b; e = 0.5 * e;
        auto before = bodies;
        for (auto &o : bodies) for (int j : o.near) o.p = o.p + before[j].v;
        for (std::size_t i = 0; i < e.size(); i++) e.at(i) += bodies[i].p.x;
        log.push_back(e[0]);
      }
      std::ofstream out("o"); for (double l : log) out << l << "\n";
    } catch (std::exception &e) { std::cerr << e.what(); return 1; }
"""
NESTED_COMPONENTS = r"""
    module m
      type field
        real(8), allocatable :: u(:)
        integer, allocatable :: width(:)
        real(8) :: total
        integer :: n
      end type
      type domain
        type(field), allocatable :: f(:)
        real(8), pointer :: p(:, :) => null()
        real(8) :: time
        integer :: steps
      end type
    contains
      function make(n) result(f)
        type(field) :: f
        allocate (f%u(n), f%width(n)); f%u = 1; f%width = 2; f%n = n; f%total = 0
      end function
      subroutine work(x, w, n, s)
        real(8) :: x(n), tmp(n), s
        integer :: w(n)
        do i = 1, n
          do k = 1, w(i)
            tmp(i) = x(i) * 0.5
          end do
        end do
        x = tmp; s = sum(x)
      end subroutine
    end module
    use m
    type(domain) :: d
    type(field) :: old
    integer :: n
    real(8) :: dt
    character(80) :: line
    n = 5 + command_argument_count(); d%steps = n; d%time = 0
    allocate (d%f(3), d%p(n, n))
    do k = 1, 3
      d%f(k) = make(n * k)
    end do
    do it = 1, d%steps
      do k = 1, size(d%f)
        old = d%f(k)
        call work(d%f(k)%u, old%width, old%n, d%f(k)%total)
        d%p = d%p + d%f(k)%total
        d%f(k)%u(1:n) = d%p(1, :)
        call work(d%p(2, :), old%width, n, dt)
      end do
      d%time = d%time + dt
      write (line, '(f8.3)') d%time
      write (*, '(a)') trim(line)
      write (10, *) d%p
      if (mod(it, 2) == 0) write (11) d%f(1)%u
    end do
    close (10)
    deallocate (d%f, d%p)
    end
"""
SPARSE = {
    "rows.c": SPARSE_C, "rows.cpp": SPARSE_CXX, "rows.f90": SPARSE_FORTRAN,
    "copies.c": COPIED_STRUCTS, "containers.cpp": CONTAINERS, "classes.f90": POLYMORPHIC,
    "values.cpp": VALUE_CLASSES, "nested.f90": NESTED_COMPONENTS,
}  # fmt: skip


@pytest.mark.parametrize("name", SPARSE)
def test_indices_stay_and_the_numbers_beside_them_go(project, name):
    source = project.write(name, SPARSE[name])
    assert_precise(slice_of(project, source))
    assert_exact(project.compare(source, 20, stdin=project.write("in", "nx = 12\ndt = 0.2\n")))


LINEAR_C = """
    #include <cblas.h>
    #include <lapacke.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
      int n = atoi(argv[1]), *pivots = malloc(n * sizeof *pivots);
      double *a = calloc(n * n, 8), *b = calloc(n * n, 8), *x = calloc(n, 8);
      for (int t = 0; t < 3; t++) {
        for (int i = 0; i < n; i++) { a[i * n + i] = 2.0 + i; x[i] = 1.0 / (1 + i); }
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, b, n);
        if (LAPACKE_dgesv(LAPACK_COL_MAJOR, n, 1, b, n, pivots, x, n)) return 1;
      }
      for (int i = cblas_idamax(n, x, 1); i < n; i++) printf("%g", x[i]);
    }
"""
LINEAR_FORTRAN = """
    real(8), allocatable :: a(:, :), b(:, :), w(:), work(:)
    real(8) :: wanted(1)
    character(20) :: word
    call get_command_argument(1, word)
    read (word, *) n
    allocate (a(n, n), b(n, n), w(n))
    b = 1d0 / n
    lwork = -1
    call dsyev('V', 'U', n, a, n, w, wanted, lwork, info)
    lwork = int(wanted(1))
    allocate (work(lwork))
    do it = 1, 3
      call dgemm('N', 'T', n, n, n, 1d0, b, n, b, n, 0d0, a, n)
      call dsyev('V', 'U', n, a, n, w, work, lwork, info)
      if (info /= 0) error stop
      do j = 1, n
        call daxpy(n, w(j) / n, a(1, j), 1, b(1, j), 1)
      end do
      work = 0
    end do
    print *, w(n)
    end
"""


def test_results_of_blas_and_lapack_are_the_computation(project):
    source, build = project.write("a.c", LINEAR_C), {"libraries": ("lapacke", "lapack", "blas")}
    piece = slice_of(project, source, build)
    assert not arithmetic_in(piece)
    assert not kept_calls(piece) & {"cblas_dgemm", "LAPACKE_dgesv", "cblas_idamax"}
    result = project.compare(source, 6, **build)
    assert sorted(cut.kind for cut in piece.cuts.values()) == ["error", "limit"]
    assert loop_at(result, 9).iterations == 18


def test_a_workspace_query_stays_and_the_solver_goes(project):
    source, build = project.write("a.f90", LINEAR_FORTRAN), {"libraries": ("lapack", "blas")}
    piece = slice_of(project, source, build)
    assert not arithmetic_in(piece)
    assert [each.args[0] for each in kept(piece) if each.args[:1] in (["@dsyev_"], ["@dgemm_"])] == ["@dsyev_"]
    assert_exact(project.compare(source, 6, **build))
    result = project.predict(source, 100_000, **build)
    assert_exact(result)
    assert result.peak_bytes > 8 * (2 * 100_000**2 + 3 * 100_000)


MPI_C = """
    #include <stdio.h>
    #include <stdlib.h>
    enum { WORLD = 1, INT, DOUBLE, SUM };
    int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Comm_rank(int, int *), MPI_Send(void *, int, int, int, int, int);
    int MPI_Recv(void *, int, int, int, int, int, void *), MPI_Allreduce(void *, void *, int, int, int, int);
    void relax(double *u, int n) { for (int i = 1; i < n; i++) u[i] = (u[i - 1] + u[i]) / 2; }
    void received(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    void ranked(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    int share(int n) { return n * 0.25; }
    int main(int argc, char **argv) {
      MPI_Init(&argc, &argv);
      int n = atoi(argv[1]), rank, mine, theirs, status[6];
      double *u = calloc(n, sizeof *u), total;
      MPI_Comm_rank(WORLD, &rank);
      if (rank) MPI_Recv(&mine, 1, INT, 0, 0, WORLD, status);
      received(mine); ranked(rank);
      if (!rank) { theirs = share(n); MPI_Send(&theirs, 1, INT, 1, 0, WORLD); }
      for (int t = 0; t < n; t++) {
        relax(u, n);
        if (rank) MPI_Recv(u, 1, DOUBLE, 0, 0, WORLD, status); else MPI_Send(u + n - 1, 1, DOUBLE, 1, 0, WORLD);
        MPI_Allreduce(u, &total, 1, DOUBLE, SUM, WORLD);
      }
      MPI_Finalize();
    }
"""
MPI_FORTRAN = """
    subroutine received
      common /sizes/ nx, ny
      do i = 1, ny
        print *, i
      end do
    end
    subroutine relax(u, n)
      real(8) :: u(n)
      u(2:) = (u(2:) + 1) / 2
    end
    subroutine share(x)
      common /sizes/ nx, ny
      ny = x * 0.25
    end
    subroutine ranked(n)
      do i = 1, n
        print *, i
      end do
    end
    integer, parameter :: world = 1, whole = 2
    integer :: reals
    real(8) :: u(1000)
    common /sizes/ nx, ny
    call mpi_init(ierr)
    reals = 3
    call mpi_comm_rank(world, me, ierr)
    read *, x, n
    call share(x)
    call mpi_bcast(nx, 2, whole, 0, world, ierr)
    call received
    call ranked(me)
    do it = 1, n
      call relax(u, 1000)
      call mpi_bcast(u, 1000, reals, 0, world, ierr)
    end do
    call mpi_finalize(ierr)
    end
"""


@pytest.mark.parametrize(
    ("name", "text", "mark"), [("a.c", MPI_C, ""), ("a.f90", MPI_FORTRAN, "_")], ids=["C", "Fortran"]
)
def test_mpi_calls_stay_with_only_the_data_that_control_receives(project, name, text, mark):
    piece = slice_of(project, project.write(name, text))
    assert all(
        each in piece.kept for each in piece.graph.instructions if each.op in CALLS and "@mpi_" in each.args[0].lower()
    )
    assert arithmetic_in(piece) == {"share" + mark}
    assert doubts_on_loops(piece, "received" + mark) == doubts_on_loops(piece, "ranked" + mark) == {"message"}
    assert not doubts_on_loops(piece, "relax" + mark)


def test_netcdf_gives_sizes_without_its_data(project):
    piece = slice_of(project, project.write("a.c", """
        #include <stdlib.h>
        int nc_open(const char *, int, int *), nc_inq_dimlen(int, int, size_t *);
        int nc_get_var_double(int, int, double *), nc_put_var_double(int, int, const double *);
        int main(void) {
          int file;
          size_t n;
          if (nc_open("in.nc", 1, &file) || nc_inq_dimlen(file, 0, &n)) return 1;
          double *u = malloc(n * sizeof *u);
          nc_get_var_double(file, 0, u);
          for (size_t i = 0; i < n; i++) u[i] *= 2;
          if (nc_put_var_double(file, 0, u)) return 1;
        }
    """))  # fmt: skip
    assert kept_calls(piece) & {"nc_open", "nc_inq_dimlen", "nc_get_var_double"} == {"nc_open", "nc_inq_dimlen"}
    assert not arithmetic_in(piece)
    assert not doubts_on_loops(piece, "main")


@pytest.mark.parametrize(
    "words", [{"whole": "cycle diffuse advect"}, {"kept_calls": "printf"}, {"released_calls": "memset printf"}], ids=str
)
def test_minicores_run_under_the_users_word(project, words):
    source, stdin = project.write("a.c", C_SOLVER), project.write("in", "0.1 3\n")
    with project.program(source) as program:
        program.context = replace(program.context, **{key: frozenset(text.split()) for key, text in words.items()})
        assert_minicores_are_exact(program, Invocation(("-n", "16", "-k", "advect"), stdin), 0)
