/* Heat spreading through a square plate from a hot spot, by explicit finite differences.
 *
 *     heat CELLS STEPS [OUTPUT]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct plate {
  int n;
  double rate;
  double *now, *next;
};

static double *new_field(int n) {
  double *field = malloc((size_t)n * n * sizeof *field);
  if (!field) {
    fprintf(stderr, "heat: no memory for %d x %d cells\n", n, n);
    exit(1);
  }
  return field;
}

static void set_up(struct plate *plate) {
  long n = plate->n;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double x = (double)i / n - 0.5, y = (double)j / n - 0.5;
      plate->now[i * n + j] = plate->next[i * n + j] = 20 + 80 / (1 + 50 * (x * x + y * y));
    }
}

static void advance(struct plate *plate) {
  long n = plate->n;
  const double *u = plate->now, rate = plate->rate;
  double *v = plate->next;
  for (long i = 1; i < n - 1; i++)
    for (long j = 1; j < n - 1; j++) {
      long at = i * n + j;
      v[at] = u[at] + rate * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1] - 4 * u[at]);
    }
  plate->next = plate->now;
  plate->now = v;
}

static double hottest(const struct plate *plate) {
  double most = 0;
  for (long at = 0; at < (long)plate->n * plate->n; at++)
    if (plate->now[at] > most) most = plate->now[at];
  return most;
}

int main(int argc, char **argv) {
  if (argc < 3 || atoi(argv[1]) < 3) {
    fprintf(stderr, "usage: heat CELLS STEPS [OUTPUT]\n");
    return 2;
  }
  struct plate plate = {.n = atoi(argv[1]), .rate = 0.2};
  int steps = atoi(argv[2]);
  plate.now = new_field(plate.n);
  plate.next = new_field(plate.n);
  set_up(&plate);

  for (int step = 1; step <= steps; step++) {
    advance(&plate);
    if (step % 1000 == 0) {
      double peak = hottest(&plate);
      printf("step %d: %.3f degrees at the hottest\n", step, peak);
      if (!isfinite(peak)) {
        fprintf(stderr, "heat: the scheme is unstable\n");
        return 1;
      }
    }
  }

  if (argc > 3) {
    FILE *output = fopen(argv[3], "w");
    if (!output) {
      perror(argv[3]);
      return 1;
    }
    for (int j = 0; j < plate.n; j++) fprintf(output, "%d %g\n", j, plate.now[(long)plate.n / 2 * plate.n + j]);
    fclose(output);
  }
  printf("%.3f degrees at the hottest\n", hottest(&plate));
  free(plate.now);
  free(plate.next);
  return 0;
}
