/* One long flat loop of calls to libm, whose cost changes with their argument. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: quadrature POINTS\n"), 2;
  long n = atol(argv[1]);
  double width = 40.0 / n, sum = 0;
  for (long i = 0; i < n; i++) {
    double x = (i + 0.5) * width;
    sum += exp(-0.1 * x) * sin(x) * log(1 + x);
  }
  printf("%.12g\n", sum * width);
}
