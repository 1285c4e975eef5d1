/* Finds where, in each loop to be sampled, given amounts of work have been done.

   Input, after the limits: for each loop, the index and length of its ascending list of work targets.
   Output, at the same indices doubled: the passes made, and the work done, at the first pass to begin at or
   after each target. A pass is one execution of the header, counted over the whole run. */
#include "channel.h"

extern const uint64_t loopcast_limit_count;
enum { MOST_LOOPS = 1024 };

static struct { uint64_t passes, reached; double work; } loops[MOST_LOOPS];
static uint64_t active, depth, weight; /* Loops entered from inside the active one are just its work. */
static uint64_t quarters_at_pass; /* Work arrives as a running total of quarter units, which may wrap. */

static void mark(uint64_t index, uint64_t passes, double work) {
  loopcast_output[2 * index] = passes;
  loopcast_output[2 * index + 1] = work < 0x1p63 ? work : 0x1p63;
}

/* The pass that just ended stood for `weight` equal ones. */
static void end_pass(uint64_t quarters) {
  const uint64_t *list = loopcast_input + loopcast_limit_count + 2 * active;
  __typeof__(*loops) *loop = &loops[active];
  double done = (quarters - quarters_at_pass) / 4.0;
  while (loop->reached < list[1] && loopcast_input[list[0] + loop->reached] <= loop->work + done) {
    uint64_t index = list[0] + loop->reached++, passes = (loopcast_input[index] - loop->work) / done * weight;
    if (passes < weight) passes++;
    mark(index, loop->passes + passes, loop->work + done / weight * passes);
  }
  loop->passes += weight;
  loop->work += done;
  mark(2 * active + loopcast_limit_count, loop->passes, loop->work); /* Its totals. */
}

void loopcast_trace_enter(uint64_t loop) {
  if (!depth++) active = loop, weight = 0;
}

void loopcast_trace_pass(uint64_t pass_weight, uint64_t quarters) {
  if (depth != 1) return;
  if (weight) end_pass(quarters);
  weight = pass_weight, quarters_at_pass = quarters;
}

void loopcast_trace_leave(uint64_t quarters) {
  if (!--depth) end_pass(quarters);
}
