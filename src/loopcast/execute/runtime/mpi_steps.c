/* Each rank's clock. Its counters, times their costs, say how long it has computed.

   A step runs from one pass through a chosen loop to the next. A survey adds up two numbers for each over all ranks:
   a signature, which is the same for steps that are alike, and a balance, which is 0 if every message that the step
   sends is also received in it. timing/steps.py makes a plan of these. A step that it skips still runs and counts,
   but its mutable calls take the time that they took in the measured steps of its class. */
#include <math.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <stdlib.h>

#include "mpi_world.h"

enum { SIMULATED, MEASURED, SKIPPED, USES = 4 }; /* A word of the plan is its class times USES, plus one of these. */
enum { MOST_CLASSES = 256, MOST_SAMPLES = 15 };
static const double ALIKE = 0.03, SHORTEST_SLEEP = 2e-8;
static const double PAUSED = 0.02, MANY_PAUSES = 16; /* The part of a rank's time that it is held up for. */

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
  return (hash ^ hash >> 29) * 0x94d049bb133111eb;
}

uint64_t roughly(double amount) { return log(amount + 1000) / ALIKE; }

/* The cost of what it has counted since it was last asked. */
static double computed(struct rank *rank) {
  double total = 0, before = rank->charged;
  for (uint64_t i = 0; i < request->counters; i++) total += rank->costs[i] * (int64_t)rank->counters[i];
  return (rank->charged = total) - before;
}

static double exponential(struct rank *rank) { return -log1p(-erand48(rank->dice)); }

/* Keeps the mean, and adds the variance that sampling saw, as pauses of random length at random moments. */
static double disturbed(struct rank *rank, double seconds) {
  if (!request->jitter_ps || rank->is_skipping || seconds <= 0) return seconds;
  double length = 1e-12 * request->jitter_ps / (2 * PAUSED), expected = PAUSED * seconds / length, pauses = 0;
  if (expected > MANY_PAUSES)
    pauses = expected + sqrt(4 * expected * exponential(rank)) * cos(2 * M_PI * erand48(rank->dice));
  else
    for (double at = exponential(rank); at < expected; at += exponential(rank)) pauses += exponential(rank);
  return seconds + length * (pauses - expected);
}

/* A step loses as much time whether a pause falls on this rank or on one that it waits for. */
static void charge(struct rank *rank) {
  double seconds = computed(rank), taken = disturbed(rank, seconds);
  rank->clock += taken, rank->report->compute_seconds += taken, rank->step_seconds += taken - seconds;
}

static void spend(struct rank *rank, double seconds) {
  rank->clock += seconds, rank->step_seconds += seconds, rank->report->call_seconds += seconds;
}

void before_call(struct rank *rank) {
  if (request->mode != TIMING || rank->is_skipping) return;
  charge(rank);
  if (rank->clock - simgrid_get_clock() > SHORTEST_SLEEP) sg_actor_sleep_for(rank->clock - simgrid_get_clock());
}

void after_call(struct rank *rank, const struct site *site) {
  if (request->mode != TIMING || rank->is_skipping) return;
  double seconds = fmax(simgrid_get_clock() - rank->clock, 0);
  spend(rank, seconds);
  rank->report->sites[site->number].seconds += seconds, rank->report->sites[site->number].simulated++;
}

static uint64_t planned(uint64_t step) { return step < request->steps ? input[request->plan_at + step] : SIMULATED; }

/* Their number, and then the samples in rising order. */
static double *samples_of(struct rank *rank, uint64_t class) {
  if (!rank->samples) rank->samples = calloc(MOST_CLASSES * (1 + MOST_SAMPLES), sizeof(double));
  return rank->samples + class * (1 + MOST_SAMPLES);
}

static void add_sample(double *samples, double seconds) {
  int at = ++samples[0];
  for (; at > 1 && samples[at - 1] > seconds; at--) samples[at] = samples[at - 1];
  samples[at] = seconds;
}

/* Without the extremes: a delay from the start of the run may take several steps to reach a rank, but does so once. */
static double usual(const double *samples) {
  int count = samples[0], dropped = (count + 1) / 4;
  double sum = 0;
  for (int i = 1 + dropped; i <= count - dropped; i++) sum += samples[i];
  return count ? fmax(sum, 0) / (count - 2 * dropped) : 0;
}

void end_step(struct rank *rank) {
  uint64_t step = rank->report->steps++;
  if (request->mode == SURVEYING && step < request->steps) {
    uint64_t *sums = output + request->steps_at + 2 * step;
    sums[0] += mix(mix(rank->signature, roughly(computed(rank))), rank->number), sums[1] += rank->balance;
  } else if (request->mode == TIMING) {
    uint64_t plan = planned(step);
    charge(rank);
    if (plan % USES == MEASURED) add_sample(samples_of(rank, plan / USES), rank->step_seconds);
    if (plan % USES == SKIPPED) spend(rank, usual(samples_of(rank, plan / USES)));
    rank->is_skipping = planned(step + 1) % USES == SKIPPED;
  }
  rank->signature = rank->balance = rank->step_seconds = 0;
}

void loopcast_mpi_step(uint64_t loop) {
  ((uint64_t *)(current->report->sites + request->sites))[loop]++;
  if (!input[request->is_step_at + loop]) return;
  struct rank *rank = leave_program();
  end_step(rank);
  enter_program(rank);
}
