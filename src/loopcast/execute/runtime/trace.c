/* Finds where, in each loop to be sampled, given amounts of work have been done.

   Work comes in PARTS, which a loop weighs so that rare ones get their share of the samples.
   Input, after the limits: for each loop, a `struct request`. A target is twice an amount of weighed work, plus 1
   to mark the pass that reaches it and not the one after.
   Output: a `struct mark` at the index of each target, and of each request for the loop's totals. A pass is one
   execution of the header, counted over the whole run. */
#include <string.h>

#include "channel.h"

extern const uint64_t loopcast_limit_count;
enum { MOST_LOOPS = 1024, PARTS = 8 };

struct request { uint64_t first_target, targets, weights[PARTS]; };
struct mark { uint64_t passes, work, parts[PARTS]; };

uint64_t loopcast_work[PARTS]; /* Running totals of quarter units, which may wrap. */
static uint64_t at_pass[PARTS], depth, weight; /* Loops entered from inside the active one are just its work. */
static struct { uint64_t passes, reached; double work, parts[PARTS]; } loops[MOST_LOOPS], *active;
static const struct request *request;

static double done_in(int part) { return (loopcast_work[part] - at_pass[part]) / 4.0; }

static double done(void) {
  double sum = 0;
  for (int part = 0; part < PARTS; part++)
    if (loopcast_work[part] != at_pass[part]) sum += done_in(part) * request->weights[part];
  return sum;
}

static uint64_t whole(double work) { return work < 0x1p62 ? work : 0x1p62; }

/* After this many of the `weight` equal passes that the present one stands for. */
static void mark(uint64_t index, uint64_t passes) {
  struct mark *mark = (struct mark *)loopcast_output + index;
  double share = (double)passes / weight;
  mark->passes = active->passes + passes, mark->work = whole(active->work + share * done());
  for (int part = 0; part < PARTS; part++) mark->parts[part] = whole(active->parts[part] + share * done_in(part));
}

static int reaches_target(double work) {
  return active->reached < request->targets &&
         loopcast_input[request->first_target + active->reached] / 2 < active->work + work;
}

static void end_pass(void) {
  double work = done();
  while (reaches_target(work)) {
    uint64_t index = request->first_target + active->reached++, target = loopcast_input[index];
    uint64_t before = target / 2 > active->work ? (target / 2 - active->work) / work * weight : 0;
    mark(index, (before < weight ? before : weight - 1) + !(target & 1));
  }
  active->passes += weight, active->work += work;
  for (int part = 0; part < PARTS; part++) active->parts[part] += done_in(part);
  memcpy(at_pass, loopcast_work, sizeof at_pass);
}

void loopcast_trace_enter(uint64_t loop) {
  if (depth++) return;
  active = &loops[loop], request = (const struct request *)(loopcast_input + loopcast_limit_count) + loop, weight = 0;
  memcpy(at_pass, loopcast_work, sizeof at_pass);
}

void loopcast_trace_pass(uint64_t pass_weight) {
  if (depth != 1) return;
  if (weight) end_pass();
  weight = pass_weight;
}

/* For a loop that sums.c skips through. Its passes differ, so it stops short of each target. */
int loopcast_trace_overshoots(void) { return depth == 1 && reaches_target(done()); }

void loopcast_trace_skip(uint64_t passes) {
  if (depth == 1) weight += passes;
}

void loopcast_trace_leave(void) {
  if (--depth) return;
  end_pass();
  mark((const uint64_t *)request - loopcast_input, 0);
}
