/* Does for a stand-alone minicore what execute/run.py does for the others. The process that the user started
   keeps watch over a confined child, removes its scratch folder, and saves the raw counts. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"

extern const char loopcast_legend[];
extern const struct { uint64_t counters, scratch_limit, limits[]; } loopcast_settings;

enum { FEW_DESCRIPTORS = 256 };
static uint64_t scratch_bytes;

static void give_up(const char *what) {
  dprintf(2, "minicore: %s: %s\n", what, strerror(errno));
  _exit(1);
}

static int add_size(const char *path, const struct stat *status, int type, struct FTW *walk) {
  if (type == FTW_F) scratch_bytes += status->st_blocks * 512;
  return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  remove(path);
  return 0;
}

static uint64_t kilobytes_at(const char *path, const char *label) {
  char text[4096] = "";
  int fd = open(path, O_RDONLY);
  char *found = read(fd, text, sizeof text - 1) > 0 ? strstr(text, label) : NULL;
  close(fd);
  return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Returns the limit that the child went past, as JSON, or NULL if a signal ended the wait. */
static const char *watch(pid_t child, const sigset_t *signals, const struct channel *channel, int *status) {
  uint64_t room = kilobytes_at("/proc/meminfo", "MemAvailable:") * 1024 / 10 * 9;
  const char *stopped = "null";
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/status", child);
  while (waitpid(child, status, WNOHANG) != child) {
    int signal = sigtimedwait(signals, NULL, &(struct timespec){0, 20000000});
    if (signal == SIGCHLD) continue;
    uint64_t resident = kilobytes_at(path, "RssAnon:") * 1024;
    scratch_bytes = 0;
    nftw(channel->scratch, add_size, 16, FTW_PHYS);
    if (signal > 0) stopped = NULL, raise(signal); /* It stays blocked until all is cleaned up. */
    else if (resident > room || (resident > FILLING && channel->needed_bytes > room)) stopped = "\"memory\"";
    else if (scratch_bytes > channel->scratch_limit) stopped = "\"scratch\"";
    else continue;
    kill(child, SIGKILL);
    waitpid(child, status, 0);
    break;
  }
  return stopped;
}

/* No file is ever replaced: later runs get numbered names. */
static FILE *create_counts(const char *program, char *name, size_t size) {
  FILE *file = NULL;
  errno = EEXIST;
  for (int run = 1; !file && errno == EEXIST; run++) {
    snprintf(name, size, run > 1 ? "%s.%d.counts.json" : "%s.counts.json", basename(program), run);
    file = fopen(name, "wx");
  }
  if (!file) give_up(name);
  return file;
}

static void save(FILE *file, char **argv, int status, const char *stopped, const struct channel *channel) {
  fprintf(file, "{\"format\":1,\"kind\":\"counts\",\"status\":%d,\"stopped_by\":%s,\"arguments\":[", status, stopped);
  while (*++argv) {
    fputc('"', file);
    for (const char *at = *argv; *at; at++) fprintf(file, "%02x", *at & 255);
    fputs(argv[1] ? "\"," : "\"", file);
  }
  fprintf(file, "],\"report\":[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",[],[", channel->started_ns,
          channel->ended_ns, channel->peak_bytes, channel->flags, channel->endless_loop);
  const uint64_t *counters = (const uint64_t *)((const char *)channel + COUNTERS_AT);
  for (uint64_t i = 0; i < loopcast_settings.counters; i++) fprintf(file, &",%" PRIu64[!i], counters[i]);
  fprintf(file, "],%" PRIu64 ",%" PRIu64 "],\"legend\":\"%s\"}\n", channel->largest_needed, channel->largest_needed_bytes,
          loopcast_legend);
}

/* Returns, in the child alone, the descriptor of the channel. */
int loopcast_stand_alone(char **argv, char **environment) {
  const char *folder = loopcast_variable(environment, "TMPDIR="), *cap = loopcast_variable(environment, "LOOPCAST_SCRATCH_BYTES=");
  size_t size = COUNTERS_AT + (64 << 20);
  int fd = memfd_create("loopcast", 0), status;
  struct channel *channel = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (channel == MAP_FAILED || ftruncate(fd, size)) give_up("cannot share memory");
  sigset_t signals, before;
  sigemptyset(&signals);
  signal(SIGCHLD, SIG_DFL);
  for (int *each = (int[]){SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *each; each++) {
    struct sigaction inherited; /* What nohup has ignored stays ignored. */
    if (!sigaction(*each, NULL, &inherited) && inherited.sa_handler != SIG_IGN) sigaddset(&signals, *each);
  }
  sigprocmask(SIG_BLOCK, &signals, &before);
  if (access(".", W_OK)) give_up("cannot save counts in the current folder");
  struct stat input, null_device;
  channel->watch_stdin = !fstat(0, &input) && !stat("/dev/null", &null_device) && input.st_rdev == null_device.st_rdev;
  char name[sizeof channel->scratch];
  snprintf(name, sizeof name, "%s/loopcast-XXXXXX", folder && *folder ? folder : "/tmp");
  if (!mkdtemp(name) || !realpath(name, channel->scratch)) give_up("cannot make a scratch folder in TMPDIR");
  channel->scratch_limit = cap && atoll(cap) > 0 ? (uint64_t)atoll(cap) : loopcast_settings.scratch_limit;
  pid_t child = fork();
  if (!child) { /* What it prints is made of wrong numbers, and it gets none of the user's open files to write to. */
    int null = open("/dev/null", O_WRONLY);
    dup2(null, 1), dup2(null, 2);
    for (int each = 3; each < FEW_DESCRIPTORS; each++)
      if (each != fd && fcntl(each, F_GETFL) & O_ACCMODE) close(each);
    closefrom(FEW_DESCRIPTORS);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return fd;
  }
  const char *stopped = child < 0 ? NULL : watch(child, &signals, channel, &status);
  if (!channel->ended_ns) channel->ended_ns = loopcast_now();
  nftw(channel->scratch, remove_entry, 16, FTW_PHYS | FTW_DEPTH);
  if (child < 0) give_up("cannot start");
  if (!stopped) sigprocmask(SIG_UNBLOCK, &signals, NULL), _exit(1);
  if (channel->flags & NOT_CONFINED) errno = EPERM, give_up("cannot protect your files without seccomp filters");
  FILE *file = create_counts(*argv, name, sizeof name);
  save(file, argv, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), stopped, channel);
  if (fclose(file)) give_up(name);
  dprintf(2, status ? "The run failed. To see how: loopcast show %s\n" : "Counted. To see the result: loopcast show %s\n", name);
  _exit(status != 0);
}
