/* Starts SMPI, confined like any other run, and gives each rank its own copy of the program.

   SMPI could make the copies, but it binds them to the C library's allocator, in the place of memory.c's. */
#include "mpi_world.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <simgrid/actor.h>
#include <simgrid/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "channel.h"
#include "holding.h"
#include "overlay.h"

extern size_t loopcast_held;
extern char *loopcast_stack;
enum { MOST_OPTIONS = 64 };
static const double LAST_WORDS = 0.01; /* Simulated seconds, in which other ranks may say why one has failed. */

const struct request *request;
const uint64_t *input;
uint64_t *output;
struct rank *current;

static const char *library;
static char **arguments, first_folder[PATH_MAX];
static int argument_count, status, stdins[2], has_moved;
static FILE *streams[2];
static sg_host_t *hosts;

struct rank *leave_program(void) {
  current->held = loopcast_held, current->report->peak_bytes = loopcast_channel->peak_bytes;
  current->holding = loopcast_holding, current->spare = loopcast_spare;
  current->next_option = optind, current->report->state = IN_CALL;
  return current;
}

void enter_program(struct rank *rank) {
  /* Only rank 0 gets the standard input. */
  if (!current || !current->number != !rank->number) dup2(stdins[!!rank->number], 0), stdin = streams[!!rank->number];
  if (has_moved && current != rank && chdir(rank->folder)) _exit(125);
  loopcast_held = rank->held, loopcast_stack = rank->stack, loopcast_channel->peak_bytes = rank->report->peak_bytes;
  loopcast_holding = rank->holding, loopcast_spare = rank->spare;
  loopcast_output = rank->output, optind = rank->next_option, rank->report->state = COMPUTING;
  current = rank, SUMMARY->last_rank = rank->number;
}

int loopcast_rank_chdir(const char *path) {
  if (chdir(path)) return -1;
  current->folder = getcwd(NULL, 0), has_moved = 1;
  return 0;
}

/* flang copies an array section for a call, and frees the copy at once, although the message is still under way. */
void loopcast_rank_free(void *block) {
  if (block && block == current->under_way) SUMMARY->trouble = COPIED_SECTION, _exit(1);
  free(block);
}

/* A launcher would have set these, each in its own way. */
char *loopcast_rank_getenv(const char *name) {
  const char *const starts[] = {"PMI_", "PMIX_", "OMPI_COMM_", "MV2_COMM_", "MPI_LOCAL", "SLURM_PROCID", "SLURM_LOCALID"};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
    if (!strncmp(name, starts[i], strlen(starts[i]))) loopcast_channel->flags |= VIEW_DIFFERS;
  return getenv(name);
}

/* The counters become another view of the shared output, which outlives the rank. */
void loopcast_rank_begin(void *counters) {
  if (counters && request->counters &&
      mremap(current->counters, 0, 8 * request->counters, MREMAP_MAYMOVE | MREMAP_FIXED, counters) == MAP_FAILED)
    _exit(125);
}

void end_rank(struct rank *rank, int given) {
  rank->status = given & 255;
  longjmp(rank->ending, 1);
}

void loopcast_rank_exit(int given) { end_rank(current, given); }

static void *load(int number) {
  char path[PATH_MAX + 32];
  snprintf(path, sizeof path, "%s/.loopcast-rank-%d.so", loopcast_channel->scratch, number);
  long from = RAW(openat, AT_FDCWD, library, O_RDONLY), to = RAW(openat, AT_FDCWD, path, O_WRONLY | O_CREAT, 0600);
  while (RAW(sendfile, to, from, 0, 1 << 30) > 0) {}
  close(from), close(to);
  void *loaded = dlopen(path, RTLD_NOW);
  RAW(unlinkat, AT_FDCWD, path, 0);
  if (!loaded) fprintf(stderr, "%s\n", dlerror()), _exit(125);
  return loaded;
}

/* It is registered before the ranks' own handlers, and so runs after them, but before SimGrid's. */
static void finish(void) { fflush(NULL), _exit(status); }

static void begin_world(void) {
  hosts = sg_host_list(), SUMMARY->hosts = sg_host_count();
  if (SUMMARY->hosts * request->ranks_per_node < request->ranks) SUMMARY->trouble = TOO_FEW_HOSTS, _exit(1);
  loopcast_channel->flags = 0; /* What SimGrid has read says nothing about the program. */
  stdins[0] = dup(0), stdins[1] = open("/dev/null", O_RDONLY);
  streams[0] = stdin, streams[1] = fdopen(stdins[1], "r");
  if (!getcwd(first_folder, sizeof first_folder)) _exit(125);
  atexit(finish);
}

static struct rank *new_rank(int number) {
  struct rank *rank = calloc(1, sizeof *rank);
  uint64_t *own = output + request->ranks_at + number * request->rank_words, log_at = input[request->log_of_rank_at + number];
  rank->number = number, rank->next_option = 1, rank->folder = first_folder;
  uint64_t seed = mix(0, number);
  memcpy(rank->dice, &seed, sizeof rank->dice);
  rank->report = (struct report *)own, rank->counters = own + request->counters_in_rank_at;
  rank->costs = (const double *)input + input[request->costs_of_rank_at + number];
  rank->output = mmap(0, sizeof SUMMARY->most, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  rank->log = log_at ? (char *)(output + log_at) : NULL;
  return rank;
}

static void add_output(const uint64_t *own) {
  for (int i = 0; i < OWN_OUTPUT; i++) {
    if (own[i] > SUMMARY->most[i]) SUMMARY->most[i] = own[i];
    if (own[i] < SUMMARY->least[i]) SUMMARY->least[i] = own[i];
  }
}

/* SMPI calls the function of this name for each rank. */
void user_main_(void) {
  int number = atoi(sg_actor_self_get_name());
  if (!hosts) begin_world();
  sg_host_t host = hosts[number / request->ranks_per_node];
  if (host != sg_host_self()) sg_actor_set_host(sg_actor_self(), host);
  struct rank *rank = new_rank(number);
  char **own = calloc(argument_count + 1, sizeof *own);
  for (int i = 0; i < argument_count; i++) own[i] = strdup(arguments[i]);
  rank->stack = __builtin_frame_address(0);
  enter_program(rank);
  if (!setjmp(rank->ending)) {
    rank->library = load(number);
    loopcast_held = loopcast_channel->peak_bytes = 0;
    rank->in_place = dlsym(rank->library, "loopcast_in_place_"), rank->bottom = dlsym(rank->library, "loopcast_bottom_");
    rank->no_status = dlsym(rank->library, "loopcast_no_status_");
    rank->no_statuses = dlsym(rank->library, "loopcast_no_statuses_");
    end_rank(rank, ((int (*)(int, char **, char **))dlsym(rank->library, "main"))(argument_count, own, environ));
  }
  void *loaded = rank->library;
  rank->library = NULL;
  if (loaded) dlclose(loaded); /* Runs its destructors and exit handlers, which may end it once more. */
  leave_program();
  end_step(rank);
  rank->report->state = ENDED;
  add_output(rank->output);
  int is_finalized = 0;
  PMPI_Finalized(&is_finalized);
  status = status ?: rank->status;
  if (rank->status && !is_finalized) sg_actor_sleep_for(LAST_WORDS), SUMMARY->last_rank = number, exit(status);
}

int main(int count, char **given) {
  arguments = given, argument_count = count;
  input = loopcast_input, output = loopcast_output, request = (const struct request *)input;
  loopcast_input += request->words; /* The minicore's own comes after the request. */
  memset(SUMMARY->least, 255, sizeof SUMMARY->least);
  mallopt(M_MMAP_THRESHOLD, 128 << 10); /* Fixed, so that arrays which left the slice stay untouched. */
  char *options[MOST_OPTIONS] = {"smpimain"}, *text = (char *)(input + request->texts_at);
  int option_count = 1;
  for (library = text; *(text += strlen(text) + 1);) options[option_count++] = text;
  smpi_main("", option_count, options); /* The empty name stands for this executable. */
  finish();
}
