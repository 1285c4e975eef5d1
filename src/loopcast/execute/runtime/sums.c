/* Sums the counts of loops whose iterations differ by a rule, as a triangular nest's do.

   Every loop that is running has a level, and every value that follows the counters has a slope for each level.
   A *probe* is a real iteration that notes, as linear conditions, all that decided its path. These give the
   number of iterations that take the same path, which is itself linear in the outer levels. The conditions at
   both ends of that stretch are handed to the level above, as in Fourier-Motzkin elimination.

   Within a stretch each count is a polynomial. A few more real iterations fix it, and Newton's formula sums it.
   Where a division does not come out even, `period` iterations are taken as one. */
#include <stdint.h>
#include <string.h>

typedef __int128 wide;
enum { LEVELS = 8, MOST_CONDITIONS = 96, LONGEST_PERIOD = 1 << 20 };
enum { WARM_UP = 64 }; /* A nest of fewer passes is quicker to walk through. */
/* A pass that probes is as slow as SLOWER that do not. Past FREE of them, they must have saved as much. */
static const double SLOWER = 20, FREE = 1e5;
enum { LESS = 1, GREATER = 2 };
enum { UNSIGNED, SIGNED, FLOORED };
static const wide STEEPEST = (wide)1 << 62, LARGEST = (wide)1 << 100;

/* Slopes go in and out through `loopcast_slopes`. Cells hold those of arguments, results and variables. */
_Alignas(64) int64_t loopcast_slopes[2][LEVELS];
extern int64_t loopcast_cells[][LEVELS];
extern const uint64_t loopcast_cell_count;

int loopcast_trace_overshoots(void) __attribute__((weak));
void loopcast_trace_skip(uint64_t passes) __attribute__((weak));

typedef struct { wide value, slope[LEVELS]; } linear;
static struct level {
  enum { WALKING, PROBING, FITTING } state;
  uint64_t *const *counters, count, *samples; /* Room for LEVELS + 1 samples of each counter. */
  int may_group, is_traced, spoilt, degree, varies, sampled, needed, length;
  uint64_t period, wanted_factor, passes, probes;
  double covered_before;
  linear room, conditions[MOST_CONDITIONS]; /* Each is at least 0. */
} levels[LEVELS];
static int depth, lanes, probing;
static double probed, covered, pause_until; /* Passes. Those covered include the skipped ones. */
static uint64_t passes;

static wide magnitude(wide x) { return x < 0 ? -x : x; }

static uint64_t gcd(uint64_t a, uint64_t b) { return b ? gcd(b, a % b) : a; }

static int has_slope(const linear *x, int below) {
  for (int l = 0; l < below; l++)
    if (x->slope[l]) return 1;
  return 0;
}

static void spoil(void) {
  for (int l = 0; l < lanes; l++) levels[l].spoilt = 1;
}

/* Gives the condition to the innermost level above `below` that probes. Deeper slopes are dropped. */
static void require(const linear *condition, int below) {
  while (below && levels[below - 1].state != PROBING) below--;
  if (!has_slope(condition, below)) return;
  struct level *level = &levels[below - 1];
  wide value = condition->value < LARGEST ? condition->value : LARGEST;
  linear *known = level->conditions, *end = known + level->length;
  while (known < end && memcmp(known->slope, condition->slope, below * sizeof(wide))) known++;
  if (known < end) {
    if (value < known->value) known->value = value;
    return;
  }
  for (int l = 0; l < below; l++)
    if (magnitude(condition->slope[l]) > STEEPEST) return spoil();
  if (level->length == MOST_CONDITIONS) return spoil();
  *known = *condition, known->value = value, level->length++;
}

static linear plus(linear x, wide factor, const linear *y) {
  x.value += factor * y->value;
  for (int l = 0; l < lanes; l++) x.slope[l] += factor * y->slope[l];
  return x;
}

static void require_within(linear x, wide low, wide high) {
  linear below_high = plus((linear){.value = high}, -1, &x);
  x.value -= low;
  require(&x, lanes), require(&below_high, lanes);
}

static int64_t extended(uint64_t x, int width) { return (int64_t)(x << (64 - width)) >> (64 - width); }

/* A machine integer as a true number, for as long as it does not wrap. */
static linear number(uint64_t bits, const int64_t *slopes, int width, int is_signed) {
  linear x = {.value = is_signed ? extended(bits, width) : (wide)bits};
  for (int l = 0; l < lanes; l++) x.slope[l] = extended(slopes[l], width);
  wide low = is_signed ? -((wide)1 << (width - 1)) : 0;
  if (has_slope(&x, lanes)) require_within(x, low, low + ((wide)1 << width) - 1);
  return x;
}

static int is_probing(void) { return probing && covered >= pause_until; }

static int is_still(int operands) {
  if (!is_probing()) return 1;
  int64_t any = 0;
  for (int l = 0; l < lanes; l++) any |= loopcast_slopes[0][l] | loopcast_slopes[operands - 1][l];
  return !any;
}

static void give_back(const linear *x) {
  for (int l = 0; l < lanes; l++) loopcast_slopes[0][l] = x->slope[l];
}

/* Slopes are rounded. Any would be right, given the conditions on what is left over; exact ones last longest. */
static linear divided(linear x, uint64_t divisor, int below) {
  x.value /= divisor;
  for (int l = 0; l < below; l++) {
    uint64_t factor = divisor / gcd(divisor, magnitude(x.slope[l]) % divisor), *wanted = &levels[l].wanted_factor;
    if (factor <= LONGEST_PERIOD && *wanted <= LONGEST_PERIOD && *wanted) *wanted *= factor / gcd(*wanted, factor);
    x.slope[l] /= (wide)divisor;
  }
  return x;
}

static void keep_order(const linear *x, const linear *y) {
  linear gap = x->value < y->value ? plus(*y, -1, x) : plus(*x, -1, y);
  gap.value -= x->value < y->value;
  require(&gap, lanes);
}

void loopcast_sum_compare(uint64_t left, uint64_t right, int width, int is_signed, int asks) {
  if (is_still(2)) return;
  linear x = number(left, loopcast_slopes[0], width, is_signed), y = number(right, loopcast_slopes[1], width, is_signed);
  if (asks & LESS) keep_order(&x, &y);
  if (asks & GREATER) keep_order(&y, &x);
}

void loopcast_sum_widen(uint64_t bits, int width, int is_signed) {
  if (is_still(1)) return;
  linear x = number(bits, loopcast_slopes[0], width, is_signed);
  give_back(&x);
}

/* Leaves the slopes of the quotient. */
void loopcast_sum_divide(uint64_t dividend, uint64_t divisor, int width, int kind) {
  if (is_still(1)) return;
  linear x = number(dividend, loopcast_slopes[0], width, kind != UNSIGNED), zero = {0};
  wide by = kind == SIGNED ? extended(divisor, width) : (wide)divisor, size = magnitude(by);
  if (!size) return spoil();
  if (kind == SIGNED) keep_order(&x, &zero);
  linear quotient = divided(x, size, lanes), rest = plus(x, -size, &quotient);
  if (kind == FLOORED && rest.value < 0) rest.value += size;
  int is_negative = kind == SIGNED && x.value < 0;
  require_within(rest, is_negative ? 1 - size : 0, is_negative ? 0 : size - 1);
  quotient = plus(zero, by < 0 ? -1 : 1, &quotient);
  give_back(&quotient);
}

static void take_sample(struct level *level) {
  for (uint64_t c = 0; c < level->count; c++) level->samples[c * (LEVELS + 1) + level->sampled] = *level->counters[c];
  level->sampled++;
}

/* What a counter reaches after `room` periods, from what it was after each of the first few. It saturates. */
static uint64_t extrapolated(const uint64_t *samples, int count, wide room) {
  wide differences[LEVELS], total = samples[0], binomial = 1, term;
  int order = count - 1, is_huge = 0;
  for (int i = 0; i < order; i++) differences[i] = (uint64_t)(samples[i + 1] - samples[i]);
  for (int k = 1; k <= order; k++) {
    is_huge |= __builtin_mul_overflow(binomial, room - k + 1, &binomial);
    binomial /= k;
    if (*differences && (is_huge || __builtin_mul_overflow(binomial, *differences, &term) ||
                         __builtin_add_overflow(total, term, &total)))
      return UINT64_MAX;
    for (int i = 0; i < order - k; i++) differences[i] = differences[i + 1] - differences[i];
  }
  return total < UINT64_MAX && samples[order] < UINT64_MAX ? total : UINT64_MAX;
}

static void count_up_to(struct level *level, wide room) {
  for (uint64_t c = 0; c < level->count; c++)
    *level->counters[c] = extrapolated(level->samples + c * (LEVELS + 1), level->sampled, room);
}

/* No level is running round a traced loop, so its room may be any that is smaller. */
static void stop_short_of_target(struct level *level) {
  wide within = level->sampled - 1, beyond = level->room.value + 1;
  for (wide room = level->room.value; beyond - within > 1; room = (within + beyond) / 2) {
    count_up_to(level, room);
    *(loopcast_trace_overshoots() ? &beyond : &within) = room;
  }
  level->room.value = within;
}

static int find_room(struct level *level) {
  int own = level - levels;
  const linear *tightest = 0;
  wide least = 0;
  for (const linear *each = level->conditions; each < level->conditions + level->length; each++)
    if (each->slope[own] < 0) {
      wide room = each->value / -each->slope[own];
      if (!tightest || room < least) tightest = each, least = room;
    }
  level->needed = 2 + (level->varies >> own & 1 ? level->degree : 0);
  if (!tightest || level->spoilt || least < level->needed) return 0;
  level->room = divided(*tightest, -tightest->slope[own], own);
  for (int l = own; l < LEVELS; l++) level->room.slope[l] = 0;
  return 1;
}

static void end_probe(struct level *level, int has_room) {
  int own = level - levels;
  level->state = has_room ? FITTING : WALKING, probing--;
  for (const linear *each = level->conditions; each < level->conditions + level->length; each++) {
    require(each, own);
    if (!has_room) continue;
    linear at_end = plus(*each, each->slope[own], &level->room);
    require(&at_end, own);
  }
  for (uint64_t c = 0; c < loopcast_cell_count; c++) loopcast_cells[c][own] = 0;
  if (!has_room || !has_slope(&level->room, own)) return;
  require(&level->room, own);
  for (int l = 0; l < own; l++) {
    if (levels[l].degree <= level->degree) levels[l].degree = level->degree + 1;
    if (level->room.slope[l]) levels[l].varies |= 1 << l;
  }
}

static void begin_probe(struct level *level) {
  /* A longer period is taken once as many probes have been spent without it as it would cost. */
  uint64_t factor = level->wanted_factor;
  if (level->may_group && factor > 1 && ++level->probes >= factor && level->period * factor <= LONGEST_PERIOD)
    level->period *= factor, level->probes = 0;
  level->state = PROBING, level->wanted_factor = 1, level->covered_before = covered, probing++;
  level->spoilt = level->degree = level->varies = level->sampled = level->length = 0;
  take_sample(level);
}

static void set_depth(int running, int outer) {
  depth = running, lanes = running < LEVELS ? running : LEVELS;
  for (int l = 0; l < LEVELS; l++) loopcast_slopes[0][l] = 0, loopcast_slopes[1][l] = l < outer ? -1 : 0;
}

int loopcast_sum_enter(uint64_t *const *counters, uint64_t count, uint64_t *samples, int may_group, int is_traced) {
  if (!depth) passes = 0;
  if (depth < LEVELS) {
    struct level *level = &levels[lanes++];
    level->state = WALKING, level->counters = counters, level->count = count, level->samples = samples;
    level->may_group = may_group, level->is_traced = is_traced;
    level->period = 1, level->wanted_factor = level->passes = level->probes = 0;
  }
  return depth++;
}

/* Ends a pass, and returns how many to skip. Leaves the slopes of that move, and a mask of the outer levels. */
uint64_t loopcast_sum_next(int own) {
  set_depth(own + 1, own);
  covered++;
  if (is_probing() && ++probed > FREE + covered / SLOWER) spoil(), pause_until = 2 * SLOWER * probed;
  if (++passes < WARM_UP || own >= LEVELS) return 0;
  struct level *level = &levels[own];
  uint64_t skipped = 0;
  if (++level->passes >= level->period) {
    level->passes = 0;
    if (level->state == PROBING) end_probe(level, find_room(level));
    if (level->state == FITTING) take_sample(level);
    if (level->state == FITTING && level->sampled == level->needed) {
      if (level->is_traced) stop_short_of_target(level);
      count_up_to(level, level->room.value);
      skipped = (level->room.value - (level->sampled - 1)) * level->period;
      covered += (covered - level->covered_before) * skipped / level->period / (level->sampled - 1);
      if (level->is_traced) loopcast_trace_skip(skipped);
      for (int l = 0; l < own; l++) loopcast_slopes[0][l] = level->room.slope[l] * level->period;
      level->state = WALKING;
    }
    if (level->state == WALKING && covered >= pause_until) begin_probe(level);
  }
  if (level->state == PROBING) loopcast_slopes[0][own] = level->period;
  return skipped;
}

/* Leaves this loop and those in it, and a mask of the levels that are still running. */
void loopcast_sum_leave(int own) {
  for (int l = lanes - 1; l >= own; l--)
    if (levels[l].state == PROBING) end_probe(&levels[l], 0);
  set_depth(own, own);
}
