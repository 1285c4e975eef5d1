/* Sparse and indirect access: power iteration on a matrix with uneven rows and scattered columns. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct matrix { int rows, *start, *column; double *value; };

static struct matrix scattered(int rows) {
  struct matrix m = {rows, malloc((rows + 1) * sizeof(int)), malloc(16L * rows * sizeof(int)), malloc(16L * rows * sizeof(double))};
  unsigned long state = 1;
  int filled = 0;
  for (int i = 0; i < rows; i++) {
    m.start[i] = filled;
    for (int k = 0; k < 4 + i % 11; k++) {
      state = state * 6364136223846793005ul + 1442695040888963407ul;
      m.column[filled] = (state >> 33) % rows;
      m.value[filled++] = 1.0 / (k + 1);
    }
  }
  m.start[rows] = filled;
  return m;
}

static void multiply(const struct matrix *m, const double *x, double *y) {
  for (int i = 0; i < m->rows; i++) {
    double sum = 0;
    for (int k = m->start[i]; k < m->start[i + 1]; k++) sum += m->value[k] * x[m->column[k]];
    y[i] = sum;
  }
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: sparse ROWS STEPS\n"), 2;
  int rows = atoi(argv[1]), steps = atoi(argv[2]);
  struct matrix m = scattered(rows);
  double *x = malloc(rows * sizeof *x), *y = malloc(rows * sizeof *y), norm = 0;
  for (int i = 0; i < rows; i++) x[i] = 1;
  for (int step = 0; step < steps; step++) {
    multiply(&m, x, y);
    norm = 0;
    for (int i = 0; i < rows; i++) norm += y[i] * y[i];
    norm = sqrt(norm);
    for (int i = 0; i < rows; i++) x[i] = y[i] / norm;
  }
  printf("%g\n", norm);
}
