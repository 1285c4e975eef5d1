/* Set-up that is mostly page faults: large arrays are filled, and then swept only a few times. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: faults POINTS SWEEPS\n"), 2;
  long n = atol(argv[1]);
  double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * sizeof *c);
  if (!a || !b || !c) return 1;
  for (long i = 0; i < n; i++) a[i] = 1, b[i] = 0.5 * i;
  for (int sweep = 0; sweep < atoi(argv[2]); sweep++)
    for (long i = 0; i < n; i++) c[i] = a[i] + sweep * b[i];
  printf("%g\n", c[n / 2]);
}
