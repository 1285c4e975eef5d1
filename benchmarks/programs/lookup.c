/* Monte Carlo lookups: a binary search for a random energy, then a sum over a random material's nuclides. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUCLIDES = 24 };

static double uniform(uint64_t *state) {
  *state = *state * 2806196910506780709u + 1;
  return (*state >> 11) * 0x1p-53;
}

static long search(const double *grid, long points, double energy) {
  long low = 0, high = points - 1;
  while (high - low > 1) {
    long middle = (low + high) / 2;
    if (grid[middle] > energy) high = middle;
    else low = middle;
  }
  return low;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: lookup POINTS LOOKUPS\n"), 2;
  long points = atol(argv[1]), lookups = atol(argv[2]);
  double *grid = malloc(points * sizeof *grid), *section = malloc(points * NUCLIDES * sizeof *section), total = 0;
  for (long i = 0; i < points; i++) {
    grid[i] = (double)i * i / (points - 1) / (points - 1);
    for (int k = 0; k < NUCLIDES; k++) section[i * NUCLIDES + k] = 1.0 / (1 + k + grid[i]);
  }
  uint64_t state = 42;
  for (long done = 0; done < lookups; done++) {
    double energy = uniform(&state);
    int nuclides = uniform(&state) < 0.3 ? NUCLIDES : 4;
    long at = search(grid, points, energy);
    double part = (energy - grid[at]) / (grid[at + 1] - grid[at]);
    for (int k = 0; k < nuclides; k++) total += (1 - part) * section[at * NUCLIDES + k] + part * section[(at + 1) * NUCLIDES + k];
  }
  printf("%g\n", total / lookups);
}
