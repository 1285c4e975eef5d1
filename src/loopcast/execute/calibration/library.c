/* Probes of calls to the C library. Arguments rise smoothly through a usual range, as they do along a grid. */
#include "probe.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = 1024 };

#define CALL(name, type, low, high, ...) \
  PROBE(call_##name) { \
    __typeof__(name) *volatile function = name; \
    ROUNDS for (int at = 1; at <= POINTS; at++) { \
      type x = low + at * ((high - low) / POINTS), y = function(__VA_ARGS__); \
      REAL(y); \
    } \
    return 1.0 * POINTS * rounds; \
  } \
  PROBE(call_##name##_chain) { \
    __typeof__(name) *volatile function = name; \
    type y = 0, zero = 0; \
    REAL(zero); \
    ROUNDS for (int at = 1; at <= POINTS; at++) { \
      type x = (type)(low + at * ((high - low) / POINTS)) + zero * y; \
      y = function(__VA_ARGS__); \
    } \
    REAL(y); \
    return 1.0 * POINTS * rounds; \
  }
#define BOTH(name, low, high, ...) CALL(name, double, low, high, __VA_ARGS__) CALL(name##f, float, low, high, __VA_ARGS__)

BOTH(sin, 0.0, 6.28, x) BOTH(cos, 0.0, 6.28, x) BOTH(tan, 0.0, 3.14, x)
BOTH(asin, -1.0, 0.99, x) BOTH(acos, -1.0, 0.99, x) BOTH(atan, -3.0, 3.0, x) BOTH(atan2, -3.0, 3.0, x, 0.7)
BOTH(sinh, -3.0, 3.0, x) BOTH(cosh, -3.0, 3.0, x) BOTH(tanh, -3.0, 3.0, x)
BOTH(exp, -5.0, 5.0, x) BOTH(exp2, -5.0, 5.0, x) BOTH(expm1, -1.0, 1.0, x)
BOTH(log, 0.0, 10.0, x) BOTH(log2, 0.0, 10.0, x) BOTH(log10, 0.0, 10.0, x) BOTH(log1p, 0.0, 1.0, x)
BOTH(pow, 0.0, 10.0, x, 1.4) BOTH(cbrt, 0.0, 10.0, x) BOTH(hypot, 0.0, 10.0, x, 0.7) BOTH(fmod, 0.0, 10.0, x, 0.7)
BOTH(erf, -3.0, 3.0, x) BOTH(erfc, -3.0, 3.0, x) BOTH(tgamma, 0.0, 10.0, x) BOTH(lgamma, 0.0, 10.0, x)
BOTH(floor, 0.0, 10.0, x) BOTH(ceil, 0.0, 10.0, x) BOTH(round, 0.0, 10.0, x) BOTH(trunc, 0.0, 10.0, x)
BOTH(fma, 0.0, 10.0, x, x, x) BOTH(fmax, 0.0, 10.0, x, 5) BOTH(fmin, 0.0, 10.0, x, 5)
CALL(rand, double, 0.0, 0.0) CALL(random, double, 0.0, 0.0) CALL(drand48, double, 0.0, 0.0)

/* Half of what a block costs to get and to give back. */
PROBE(call_malloc) {
  ROUNDS { void *block = malloc(64 + round % 32 * 64); WHOLE(block); free(block); }
  return 2.0 * rounds;
}

PROBE(call_memcpy) {
  static char from[256], to[256];
  ROUNDS { long length = 64; WHOLE(length); memcpy(to, from, length); __asm__ volatile("" : : "r"(to), "r"(from) : "memory"); }
  return rounds;
}

/* Stands for the small routines that have no probe of their own. */
PROBE(call_other) {
  ROUNDS { const char *text = "12345"; WHOLE(text); long number = strtol(text, 0, 10); WHOLE(number); }
  return rounds;
}

PROBE(call_print_number) {
  char text[64];
  ROUNDS { snprintf(text, sizeof text, "%.8e\n", 0.37 + 1e-3 * (round % 1000)); __asm__ volatile("" : : "r"(text) : "memory"); }
  return rounds;
}

/* The system's BLAS, on data that the second cache holds. An operation is one on real numbers. */
enum { SIDE = 128, LENGTH = 4096 };
static double a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];
static const double half = 0.5, minus_one = -1;
static const int side = SIDE, length = LENGTH, step = 1;

#define BLAS(name, operations, ...) \
  PROBE(blas_##name) { \
    static double (*routine)(); \
    if (!routine) { \
      void *library = dlopen("libblas.so.3", RTLD_NOW); \
      if (!library || !(routine = dlsym(library, #name "_"))) return 0; \
      for (int at = 0; at < SIDE * SIDE; at++) a[at] = b[at] = c[at] = 1 + at % 7; \
    } \
    ROUNDS routine(__VA_ARGS__); \
    return 1.0 * (operations) * rounds; \
  }
BLAS(dgemm, 2 * SIDE * SIDE * SIDE, "N", "N", &side, &side, &side, &half, a, &side, b, &side, &half, c, &side, 1L, 1L)
BLAS(dgemv, 2 * SIDE * SIDE, "N", &side, &side, &half, a, &side, b, &step, &half, c, &step, 1L)
BLAS(daxpy, 2 * LENGTH, &length, &half, a, &step, c, &step)
BLAS(ddot, 2 * LENGTH, &length, a, &step, b, &step)
BLAS(dnrm2, 2 * LENGTH, &length, a, &step)
BLAS(dscal, LENGTH, &length, &minus_one, c, &step)
BLAS(dcopy, LENGTH, &length, a, &step, c, &step)
