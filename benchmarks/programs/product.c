/* One giant nest with no time loop: a matrix product, with a column walk in its inner loop. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: product N\n"), 2;
  long n = atol(argv[1]);
  double *a = malloc(n * n * sizeof *a), *b = malloc(n * n * sizeof *b), *c = malloc(n * n * sizeof *c);
  if (!a || !b || !c) return 1;
  for (long i = 0; i < n * n; i++) a[i] = i % 7 * 0.25, b[i] = i % 5 * 0.5;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  printf("%g\n", c[n * n / 2]);
}
