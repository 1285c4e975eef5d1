/* Time that is spent in libraries: products by BLAS, and copies by memcpy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: blas N STEPS\n"), 2;
  int n = atoi(argv[1]), steps = atoi(argv[2]), kept = 40;
  size_t bytes = sizeof(double) * n * n;
  double *mixing = malloc(bytes), *next = malloc(bytes), *history = malloc(kept * bytes), one = 1, zero = 0;
  for (int i = 0; i < n * n; i++) mixing[i] = 1.0 / n;
  for (int i = 0; i < kept * n * n; i++) history[i] = i % 13;
  for (int step = 0; step < steps; step++) {
    dgemm_("N", "N", &n, &n, &n, &one, mixing, &n, history, &n, &zero, next, &n);
    memmove(history + n * n, history, (kept - 1) * bytes);
    memcpy(history, next, bytes);
  }
  printf("%g\n", history[0]);
}
