/* Probes of the caches, the memory and its pages. `size` is the bytes that each works on, and an operation is a line. */
#include "probe.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20, COLUMN_STEP = 3 * PAGE + LINE, ACCESSES = 4096 };
enum { MATRIX = 128 << 20 }; /* The most that a walk down rows covers. */
#ifdef __AVX512F__
typedef d512 widest;
#elif defined __AVX__
typedef d256 widest;
#else
typedef d128 widest;
#endif
enum { PER_LINE = LINE / sizeof(widest) };

static char *mapped(long size, int sharing) {
  char *block = mmap(0, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) exit(1);
  return block;
}

/* Where a program's pages lie depends on what ran before it, and a miss of a TLB costs far less if they are neighbours.
   The last two layouts bring about either state at will. The first is as it comes. */
enum layout { ANY, HUGE, SCATTERED, CONTIGUOUS, LAYOUTS };

static void lay_out(char *start, long size, enum layout layout) {
  if (layout == HUGE || layout == CONTIGUOUS) madvise(start, size, MADV_HUGEPAGE);
  for (long page = 0; layout == SCATTERED && page < size / PAGE; page++) start[page * 7919 % (size / PAGE) * PAGE] = 0;
  memset(start, 0, size);
  if (layout != CONTIGUOUS) return;
  madvise(start, size, MADV_NOHUGEPAGE);
  for (long at = PAGE; at < size; at += HUGE_PAGE) { /* Each huge page falls into small ones. */
    mprotect(start + at, PAGE, PROT_READ);
    mprotect(start + at, PAGE, PROT_READ | PROT_WRITE);
  }
}

/* Memory that has been written. */
static char *buffer(long size, enum layout layout) {
  static struct { char *start; long size; } all[LAYOUTS], *held;
  if (size > (held = all + layout)->size) {
    if (held->start) munmap(held->start, held->size + 2 * HUGE_PAGE);
    held->start = mapped(size + 2 * HUGE_PAGE, MAP_PRIVATE), held->size = size;
    lay_out(held->start, size + 2 * HUGE_PAGE, layout);
  }
  return (char *)(((uintptr_t)held->start + HUGE_PAGE) & -HUGE_PAGE);
}

/* Two streams, as most loops have several. */
PROBE(read_lines) {
  widest *first = (widest *)buffer(size, ANY), *second = first + size / 2 / LINE * PER_LINE;
  ROUNDS for (long at = 0; at < size / 2 / LINE * PER_LINE; at += 2 * PER_LINE)
    TIMES(2 * PER_LINE) { widest x = first[at + i], y = second[at + i]; REAL(x); REAL(y); }
  return 1.0 * rounds * (size / LINE);
}

/* A prefetcher runs only so far ahead of each stream, so one alone may be slower. */
PROBE(read_one_stream) {
  widest *all = (widest *)buffer(size, ANY);
  ROUNDS for (long at = 0; at < size / LINE * PER_LINE; at += 4 * PER_LINE)
    TIMES(4 * PER_LINE) { widest x = all[at + i]; REAL(x); }
  return 1.0 * rounds * (size / LINE);
}

/* One stream is read and another written, and an operation is a line of each. `value` is what is written. */
#define TWO_STREAMS(name, value) \
  PROBE(name) { \
    widest *from = (widest *)buffer(size + PAGE, ANY), *to = from + (size / 2 + PAGE / 2) / LINE * PER_LINE; \
    ROUNDS for (long at = 0; at < size / 2 / LINE * PER_LINE; at += 2 * PER_LINE) \
      TIMES(2 * PER_LINE) { widest x = value; REAL(x); to[at + i] = x; } \
    return 1.0 * rounds * (size / 2 / LINE); \
  }
TWO_STREAMS(copy_lines, from[at + i])
TWO_STREAMS(update_lines, from[at + i] + to[at + i])

/* Each number is the sum of so many neighbours, as in a stencil. */
#define STENCIL(points) \
  static inline widest sum_of_##points(const widest *from) { \
    widest sum = *from; \
    TIMES(points - 1) sum += *(const widest *)((const double *)from + i + 1); \
    return sum; \
  } \
  TWO_STREAMS(stencil##points, sum_of_##points(from + at + i))
STENCIL(2) STENCIL(3) STENCIL(5) STENCIL(9) STENCIL(15)

/* `detail` processes read at once, each its own memory. */
PROBE(read_together) {
  struct { atomic_long ready, done; double seconds[]; } *shared = (void *)mapped(PAGE + 8 * detail, MAP_SHARED);
  for (long child = 0; rounds && child < detail; child++) {
    if (fork()) continue;
    memset(buffer(size, ANY), 0, size);
    long passes = 1 + (128 << 20) / size;
    for (shared->ready++; shared->ready < detail;) read_lines(1, size, 0);
    double start = now(), lines = read_lines(passes, size, 0);
    shared->seconds[child] = (now() - start) / lines;
    for (shared->done++; shared->done < detail;) read_lines(1, size, 0);
    _exit(0);
  }
  while (wait(0) > 0) {}
  double lines_per_second = 0;
  for (long child = 0; child < detail; child++) lines_per_second += 1 / shared->seconds[child];
  return -1 / lines_per_second;
}

static void walk_column(char *start, long rows, long step) {
  _Pragma("unroll 4") for (long row = 0; row < rows; row++) { double x = *(double *)(start + row * step); REAL(x); }
}

/* Down the columns of a matrix, with no line used twice in a sweep. */
PROBE(strided) {
  long step = size < 64 * COLUMN_STEP ? 5 * LINE : COLUMN_STEP, columns = step / LINE;
  char *start = buffer(size, HUGE);
  static long column;
  ROUNDS walk_column(start + (column = (column + 23) % columns) * LINE, size / step, step);
  return 1.0 * rounds * (size / step);
}

static double walk_rows(long rounds, long rows, long step, long writes, enum layout layout) {
  char *matrix = buffer(MATRIX, layout);
  WHOLE(step);
  ROUNDS {
    char *start = matrix + round % 8 * sizeof(double);
    if (!writes) walk_column(start, rows, step);
    else _Pragma("unroll 2") for (long row = 0; row < rows; row++) *(volatile double *)(start + row * step) *= 2;
  }
  return 1.0 * rounds * rows;
}

/* One line in each of `size` pages that are no neighbours. With `detail`, it is changed. */
#define PAGES(name, layout) \
  PROBE(name##_pages) { return walk_rows(rounds, size, 2 * PAGE + 9 * LINE, detail, layout); } \
  PROBE(name##_far_pages) { return walk_rows(rounds, MATRIX / (9 * PAGE), 8 * PAGE + 29 * LINE, 0, layout); }
PAGES(scattered, SCATTERED)
PAGES(contiguous, CONTIGUOUS)

/* The same, where the lines fall in one of every `size` sets of the first cache. */
PROBE(crowded) { return walk_rows(rounds, 512, 2 * PAGE + size * LINE, detail, SCATTERED); }

/* `detail` says what is done at each random place. */
enum { READ, CHASE, UPDATE };
#define AT_RANDOM(step) \
  ROUNDS _Pragma("unroll 2") for (int done = 0; done < ACCESSES; done += 4) { \
    state += 0x9e3779b97f4a7c15; \
    uint64_t line = (uint32_t)(state >> 32 ^ state >> 11) * (lines / 4 - 63) >> 32; \
    TIMES(4) { volatile double *place = (double *)(start + (line + i * (lines / 4 + 21)) * LINE); step; } \
  }

PROBE(scattered) {
  char *start = buffer(size, ANY);
  static uint64_t seed;
  uint64_t state = seed, lines = size / LINE;
  if (!rounds) read_lines(2, size, 0);
  char *at = start;
  /* One random number serves a load in each quarter, or drawing it would take longer than the near caches do. */
  if (detail == READ) AT_RANDOM(double x = *place; REAL(x))
  else if (detail == UPDATE) AT_RANDOM(*place *= 2)
  else ROUNDS for (int i = 0; i < ACCESSES; i++) {
    state += 0x9e3779b97f4a7c15;
    char *next = start + ((uint32_t)(state >> 32 ^ state >> 11) * lines >> 32) * LINE;
    WHOLE(next);
    at = next + *(long *)at; /* The buffer holds zeros. */
  }
  WHOLE(at);
  seed = state;
  return 1.0 * ACCESSES * rounds;
}

/* An operation is a page: touched for the first time, and given back. */
PROBE(fault) {
  ROUNDS {
    char *start = mapped(size, MAP_PRIVATE);
    for (long at = 0; at < size; at += PAGE) ((volatile char *)start)[at] = 1;
    munmap(start, size);
  }
  return 1.0 * rounds * (size / PAGE);
}
