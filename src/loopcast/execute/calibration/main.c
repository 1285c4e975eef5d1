/* Times the probes that its arguments name, each as NAME:SIZE:DETAIL. Prints nanoseconds per operation for each,
   or 0 for one that this machine has no instruction or library for. */
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TRIES = 3, LARGE = 1 << 20 };
/* Seconds. A large cache takes many passes to let go of the last probe's data. */
static const double LONG_ENOUGH = 5e-4, SETTLING = 0.015;
struct entry *probes;

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* The middle one of three tries, which an interruption does not move. A probe that times itself returns -seconds. */
static double measure(probe *run, long size, long detail) {
  double each[TRIES];
  long rounds = 1;
  double settled = now() + (size > LARGE ? SETTLING : 0);
  for (int tries = -1; tries < TRIES;) {
    double start = now(), operations = run(rounds, size, detail), seconds = now() - start;
    if (operations <= 0) return -1e9 * operations;
    if (tries >= 0) each[tries++] = 1e9 * seconds / operations;
    else if (seconds < LONG_ENOUGH) rounds *= 2;
    else if (now() > settled) tries = 0;
  }
  double low = each[0] < each[1] ? each[0] : each[1], high = each[0] + each[1] - low;
  return each[2] < low ? low : each[2] > high ? high : each[2];
}

int main(int count, char **words) {
  for (int at = 1; at < count; at++) {
    char name[64];
    long size = 0, detail = 0;
    if (sscanf(words[at], "%63[^:]:%ld:%ld", name, &size, &detail) != 3) return 2;
    struct entry *entry = probes;
    while (entry && strcmp(entry->name, name)) entry = entry->next;
    if (entry) entry->run(0, size, detail); /* Sets its data up. */
    printf("%.6g\n", entry ? measure(entry->run, size, detail) : 0);
  }
}
