// Allocation inside the loop: a Runge-Kutta scheme whose every operator returns a new vector.
#include <cstdio>
#include <cstdlib>
#include <vector>

using Field = std::vector<double>;

static Field slope(const Field &u) {
  Field change(u.size());
  for (size_t i = 1; i + 1 < u.size(); i++) change[i] = u[i - 1] - 2 * u[i] + u[i + 1] + u[i] * (1 - u[i]);
  return change;
}

static Field advanced(const Field &u, double dt, const Field &change) {
  Field next(u);
  for (size_t i = 0; i < u.size(); i++) next[i] += dt * change[i];
  return next;
}

int main(int argc, char **argv) {
  if (argc != 3) return std::fprintf(stderr, "usage: temporaries POINTS STEPS\n"), 2;
  Field u(std::atol(argv[1]), 0.1);
  for (int step = 0, steps = std::atoi(argv[2]); step < steps; step++) u = advanced(u, 0.01, slope(advanced(u, 0.005, slope(u))));
  std::printf("%g\n", u[u.size() / 2]);
}
