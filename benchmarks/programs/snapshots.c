/* Output: a wave on a string, printed to a file every so many steps. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 4) return fprintf(stderr, "usage: snapshots POINTS STEPS INTERVAL\n"), 2;
  int n = atoi(argv[1]), steps = atoi(argv[2]), interval = atoi(argv[3]);
  double *u = calloc(n, sizeof *u), *v = calloc(n, sizeof *v);
  FILE *file = tmpfile();
  if (!file) return 1;
  for (int i = 0; i < n; i++) u[i] = sin(0.01 * i);
  for (int step = 1; step <= steps; step++) {
    for (int i = 1; i < n - 1; i++) v[i] += 0.1 * (u[i - 1] - 2 * u[i] + u[i + 1]);
    for (int i = 0; i < n; i++) u[i] += v[i];
    if (step % interval == 0)
      for (int i = 0; i < n; i++) fprintf(file, "%d %.8e\n", i, u[i]);
  }
  fclose(file);
}
