// Recursion over grids of many sizes: V-cycles for Poisson's equation.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Level {
  int n;
  std::vector<double> u, f, r;
  explicit Level(int n) : n(n), u((n + 1) * (n + 1)), f(u), r(u) {}
  int at(int i, int j) const { return i * (n + 1) + j; }
  double around(int i, int j) const { return u[at(i - 1, j)] + u[at(i + 1, j)] + u[at(i, j - 1)] + u[at(i, j + 1)]; }
};

static void smooth(Level &g, int sweeps) {
  for (int sweep = 0; sweep < 2 * sweeps; sweep++)
    for (int i = 1; i < g.n; i++)
      for (int j = 1 + (i + sweep) % 2; j < g.n; j += 2) g.u[g.at(i, j)] = 0.25 * (g.around(i, j) + g.f[g.at(i, j)]);
}

static void cycle(std::vector<Level> &levels, size_t depth) {
  Level &fine = levels[depth];
  smooth(fine, 2);
  if (depth + 1 == levels.size()) return;
  Level &coarse = levels[depth + 1];
  for (int i = 1; i < fine.n; i++)
    for (int j = 1; j < fine.n; j++) fine.r[fine.at(i, j)] = fine.f[fine.at(i, j)] + fine.around(i, j) - 4 * fine.u[fine.at(i, j)];
  for (int i = 1; i < coarse.n; i++)
    for (int j = 1; j < coarse.n; j++) coarse.f[coarse.at(i, j)] = 2 * fine.r[fine.at(2 * i, 2 * j)];
  std::fill(coarse.u.begin(), coarse.u.end(), 0.0);
  cycle(levels, depth + 1);
  for (int i = 1; i < fine.n; i++)
    for (int j = 1; j < fine.n; j++) fine.u[fine.at(i, j)] += coarse.u[coarse.at(i / 2, j / 2)];
  smooth(fine, 2);
}

int main(int argc, char **argv) {
  if (argc != 3) return std::fprintf(stderr, "usage: multigrid N CYCLES\n"), 2;
  std::vector<Level> levels;
  for (int n = std::atoi(argv[1]); n >= 2; n /= 2) levels.emplace_back(n);
  std::fill(levels[0].f.begin(), levels[0].f.end(), 1e-6);
  for (int done = 0, cycles = std::atoi(argv[2]); done < cycles; done++) cycle(levels, 0);
  std::printf("%g\n", levels[0].u[levels[0].u.size() / 2]);
}
