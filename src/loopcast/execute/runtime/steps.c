/* Watches a loop that runs for real because the computation decides when it ends. */
#include "channel.h"

enum { MOST_TESTS = 680 };
struct watch {
  uint64_t begun, first_ns, last_ns, form, count, next_step, second_ns;
  struct { uint64_t step; double low, high; } tests[MOST_TESTS];
  uint64_t unused; /* timing/trend.py has the size. */
};

void loopcast_step(uint64_t site) {
  struct watch *watch = (struct watch *)loopcast_output + site;
  watch->last_ns = loopcast_now();
  if (!watch->begun++) watch->first_ns = watch->last_ns;
  if (watch->begun == 2) watch->second_ns = watch->last_ns;
}

/* The loop is left when `low` is below `high`. The steps that are noted lie ever further apart. */
void loopcast_tested(uint64_t site, double low, double high, int form) {
  struct watch *watch = (struct watch *)loopcast_output + site;
  if (watch->begun < watch->next_step || watch->count == MOST_TESTS) return;
  watch->tests[watch->count] = (__typeof__(*watch->tests)){watch->begun, low, high};
  watch->form = form, watch->next_step = watch->begun + watch->begun / 20 + 1;
  __atomic_store_n(&watch->count, watch->count + 1, __ATOMIC_RELEASE);
}
