/* Notes how predictable some branches are, how near one another some addresses fall, and what sizes some calls are
   given. A group of these sites is done once one of them has been reached as often as was asked.

   Input, after the limits: the weight of done groups at which the run ends, and a `struct request` for each site.
   Output: a `struct site` for each. transform/glimpse.py reads them. */
#include <sys/mman.h>
#include <unistd.h>

#include "channel.h"

extern const uint64_t loopcast_limit_count;
enum { POWERS = 20, GRAINS = 2, SLOTS = 1 << 20, MOST_GROUPS = 64, RECENT = 64, HISTORIES = 4, GUESSES = 2048 };

struct request { uint64_t group, weight, wanted; };
struct site {
  uint64_t times, sum; /* Of a branch's condition, or of the products of a call's sizes. */
  uint64_t sums[2]; /* A branch's, when `times` was last a power of two, and at half of that. */
  uint64_t tries, misses; /* Of the branch predictor, or of a prefetcher of neighbouring lines. */
  uint64_t gaps[GRAINS][POWERS]; /* By the logarithm of the accesses since the last to the line or page, or the start. */
  struct slot { uint32_t tag, time; } *slots;
};

static struct site *reached(uint64_t number) {
  static char is_done[MOST_GROUPS];
  static uint64_t done;
  const uint64_t *input = loopcast_input + loopcast_limit_count;
  const struct request *request = (const struct request *)(input + 1) + number;
  struct site *site = (struct site *)loopcast_output + number;
  if (done >= *input) _exit(0);
  if (++site->times == request->wanted && !is_done[request->group]) is_done[request->group] = 1, done += request->weight;
  return site;
}

/* As in processors, the longest history of ways that has come before decides, and a miss tries a longer one. */
static int is_foreseen(uint64_t number, int way) {
  static const int lengths[HISTORIES] = {0, 8, 24, 64};
  static struct guess { uint32_t tag; int lean; } guesses[HISTORIES][GUESSES];
  static uint64_t history;
  struct guess *longer = 0, *known = 0;
  uint32_t longer_tag = 0;
  for (int at = HISTORIES - 1; at >= 0 && !known; at--) {
    uint64_t past = at ? history << (64 - lengths[at]) : 0;
    uint64_t hash = ((past ^ past >> 32) * 0x9e3779b97f4a7c15 + number + 1) * 0xff51afd7ed558ccd;
    hash = (hash ^ hash >> 32) * 0xc4ceb9fe1a85ec53;
    struct guess *guess = &guesses[at][at ? (hash >> 40) % GUESSES : number % GUESSES];
    int matches = !at || guess->tag == (uint32_t)hash;
    if (matches && (!at || guess->lean > 1 || guess->lean < -1)) known = guess;
    else if (matches) guess->lean += way ? 1 : -1; /* It is trusted only once it has proved right. */
    else longer = guess, longer_tag = hash;
  }
  int was_right = (known->lean > 0) == way;
  if (way ? known->lean < 4 : known->lean > -4) known->lean += way ? 1 : -1;
  if (!was_right && longer) *longer = (struct guess){longer_tag, way ? 1 : -1};
  history = history << 1 | way;
  return was_right;
}

void loopcast_glimpse_branch(uint64_t number, uint64_t way) {
  struct site *site = reached(number);
  site->sum += way, site->tries++, site->misses += !is_foreseen(number, way);
  if (!(site->times & (site->times - 1))) site->sums[1] = site->sums[0], site->sums[0] = site->sum;
}

void loopcast_glimpse_sum(uint64_t number, uint64_t amount) { reached(number)->sum += amount; }

static uint64_t since(const struct site *site, int grain, uint64_t piece) {
  const struct slot *slot = &site->slots[grain * SLOTS + piece % SLOTS];
  return slot->time && slot->tag == (uint32_t)(piece / SLOTS) ? site->times - slot->time : UINT64_MAX;
}

void loopcast_glimpse_address(uint64_t number, uint64_t address) {
  struct site *site = reached(number);
  if (site->times >> POWERS) return;
  if (!site->slots)
    site->slots = mmap(0, GRAINS * SLOTS * sizeof *site->slots, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uint64_t pieces[GRAINS] = {address >> 6, address >> 12};
  if (since(site, 0, *pieces) > 8 * RECENT)
    site->tries++, site->misses += since(site, 0, *pieces - 1) > RECENT && since(site, 0, *pieces + 1) > RECENT;
  for (int grain = 0; grain < GRAINS; grain++) {
    uint64_t gap = since(site, grain, pieces[grain]);
    gap = (gap < site->times ? gap : site->times) - 1;
    if (gap) site->gaps[grain][63 - __builtin_clzll(gap)]++;
    site->slots[grain * SLOTS + pieces[grain] % SLOTS] = (struct slot){pieces[grain] / SLOTS, site->times};
  }
}
