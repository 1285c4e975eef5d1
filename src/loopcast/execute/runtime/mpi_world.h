/* The process in which SimGrid's SMPI runs all ranks. execute/simulation.py describes the same input and output.

   mpi_world.c     loads and starts the ranks
   mpi_simulate.c  carries out their calls
   mpi_steps.c     keeps their clocks, and skips steps
   mpi_fortran.c   puts Fortran's calls in C's form
   mpi_mend.c      makes up for faults in SMPI
   mpi_record.c    logs what a rank is told */
#pragma once
#include <setjmp.h>
#include <smpi/smpi.h>

#include "mpi_call.h"

enum mode {
  COUNTING,  /* Leaves out every call that it may. */
  SURVEYING, /* Likewise, and notes what each step does. */
  TIMING,    /* Leaves them out only in the steps that the plan skips. */
};

/* Members that end in `_at` are places in the input or the output, in words. */
struct request {
  uint64_t words, mode, ranks, ranks_per_node, counters, sites, loops, steps, jitter_ps;
  uint64_t is_step_at, costs_of_rank_at, log_of_rank_at, plan_at, texts_at;  /* Input. */
  uint64_t ranks_at, rank_words, counters_in_rank_at, steps_at, log_words;   /* Output. */
};

enum trouble { NO_TROUBLE, TOO_FEW_HOSTS, NOT_SUPPORTED, COPIED_SECTION };
enum { OWN_OUTPUT = 8 << 10 }; /* Words that each minicore may write. The summary has the extremes of each. */
struct summary { uint64_t trouble, hosts, last_rank, calls_from_threads, most[OWN_OUTPUT], least[OWN_OUTPUT]; };

enum { BY_ARGUMENTS = 1, BY_DATATYPE = 2 }; /* Doubts. */
struct tally { uint64_t calls, bytes, doubts, simulated; double seconds; };
enum state { NOT_STARTED, COMPUTING, IN_CALL, ENDED };
struct report {
  uint64_t state, site, peak_bytes, steps;
  double compute_seconds, call_seconds;
  struct tally sites[]; /* And then the passes through each loop. */
};

/* The parts of a buffer that a call fills. */
struct runs { size_t count; struct { long offset, bytes; } *each; };

/* A request that is persistent, or that will bring data which has to be logged. */
struct pending {
  MPI_Request request, started; /* SMPI loses persistent messages, so each start is a nonblocking call. */
  const struct site *site;
  struct call call;
  mpi_function *start;
  uint64_t signature, balance;
  int is_void; /* Its peer is MPI_PROC_NULL. */
  char *buffer;
  struct runs runs;
};

struct rank {
  int number, status, next_option, thread_level, is_skipping;
  struct report *report;
  uint64_t *counters, *output;
  void *library;
  jmp_buf ending;
  size_t held;
  struct holding *holding;
  size_t spare;
  char *stack, *folder, *in_place, *no_status, *no_statuses, *bottom;
  char *under_way; /* The buffer of its last call, if that is Fortran's and does not block. */
  struct pending *pending;
  size_t pending_count;
  /* Its clock runs ahead of the simulator's until its next simulated call. */
  const double *costs;
  double clock, looked, charged, step_seconds, *samples;
  unsigned short dice[3];
  uint64_t signature, balance;
  char *log;
  uint64_t *last_answers;
};

extern const struct request *request;
extern const uint64_t *input;
extern uint64_t *output;
extern struct rank *current;
#define SUMMARY ((struct summary *)output)

/* A rank's memory and C library are its own only between these. */
struct rank *leave_program(void);
void enter_program(struct rank *);
void end_rank(struct rank *, int status) __attribute__((noreturn));

uint64_t mix(uint64_t hash, uint64_t value), roughly(double amount);
void before_call(struct rank *), after_call(struct rank *, const struct site *), end_step(struct rank *);

/* What a request is while its message is left out. */
#define MUTED ((MPI_Request)1)
void from_fortran(struct rank *, const struct call *given, struct call *call), to_fortran(const struct call *given, struct call *call);

mpi_function *mended(const struct site *, mpi_function *), *nonblocking(mpi_function *);
int may_be_misplaced(const struct call *, const struct side *);

struct runs filled_by(const struct call *);
void begin_answer(struct rank *), end_answer(struct rank *, const struct call *given);
void log_runs(struct rank *, int kind, int argument, const char *buffer, struct runs);
void log_change(struct rank *, int kind, int argument, long offset, size_t bytes, const void *data);
