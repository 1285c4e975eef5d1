/* Carries out, against the overlay, the system calls that the filter in confine.c traps. Working at this
   level covers every library alike, the C library's internal calls included. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel.h"
#include "overlay.h"

/* A call that only looks at the file named by its second argument, relative to its first. */
static long inspect(long number, const long *a, int follow) {
  const char *path = (const char *)a[1];
  struct place place;
  if (!overlay_is_empty() && path && *path) {
    long error = overlay_find(&place, a[0], path, follow) ?: place.owner == ABSENT ? -ENOENT : 0;
    if (error) return error;
    path = overlay_path(&place);
  }
  return loopcast_raw(number, a[0], (long)path, a[2], a[3], a[4], 0);
}

static long existing(struct place *place, int folder, long path) {
  return overlay_find(place, folder, (const char *)path, 1) ?: place->owner == ABSENT ? -ENOENT : 0;
}

static long on_descriptor(long number, long *a) {
  int fd = number == SYS_mmap ? a[4] : a[0], flags = overlay_deferred_flags(fd), writes = 1;
  if (number == SYS_close) overlay_forget(fd);
  if (number == SYS_fcntl && flags && (a[1] == F_GETFL || a[1] == F_SETFL)) {
    if (a[1] == F_GETFL) return flags;
  } else if (number == SYS_fcntl) {
    writes = a[1] != F_GETFD && a[1] != F_SETFD;
  } else if (number == SYS_mmap) {
    writes = a[3] & MAP_SHARED && a[2] & PROT_WRITE;
    struct stat status;
    if (writes && flags && !RAW(fstat, fd, &status) && (uint64_t)status.st_size > loopcast_channel->scratch_limit / 16) {
      /* A private mapping copies only the pages that change, but the file will not show them. */
      a[3] = (a[3] & ~MAP_SHARED_VALIDATE) | MAP_PRIVATE | MAP_NORESERVE, writes = 0;
      loopcast_channel->flags |= VIEW_DIFFERS;
    }
  }
  return (writes ? overlay_before_write(fd) : 0) ?: loopcast_raw(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

#define AS(name, ...) loopcast_redirect(SYS_##name, (long[6]){__VA_ARGS__})

long loopcast_redirect(long number, long *a) {
  struct place place, other;
  struct stat status;
  switch (number) {
#ifdef SYS_open /* The older forms, which not every architecture has. */
    case SYS_open: return AS(openat, AT_FDCWD, a[0], a[1], a[2]);
    case SYS_creat: return AS(openat, AT_FDCWD, a[0], O_WRONLY | O_CREAT | O_TRUNC, a[1]);
    case SYS_stat: return AS(newfstatat, AT_FDCWD, a[0], a[1]);
    case SYS_lstat: return AS(newfstatat, AT_FDCWD, a[0], a[1], AT_SYMLINK_NOFOLLOW);
    case SYS_access: return AS(faccessat, AT_FDCWD, a[0], a[1]);
    case SYS_readlink: return AS(readlinkat, AT_FDCWD, a[0], a[1], a[2]);
    case SYS_mkdir: return AS(mkdirat, AT_FDCWD, a[0], a[1]);
    case SYS_rmdir: return AS(unlinkat, AT_FDCWD, a[0], AT_REMOVEDIR);
    case SYS_unlink: return AS(unlinkat, AT_FDCWD, a[0]);
    case SYS_rename: return AS(renameat2, AT_FDCWD, a[0], AT_FDCWD, a[1]);
    case SYS_link: return AS(linkat, AT_FDCWD, a[0], AT_FDCWD, a[1]);
    case SYS_symlink: return AS(symlinkat, a[0], AT_FDCWD, a[1]);
    case SYS_fork: case SYS_vfork:
#endif
    case SYS_clone: case SYS_execve: case SYS_execveat:
      loopcast_channel->flags |= TRIED_PROGRAM;
      return -EPERM;
    case SYS_read:
      if (!RAW(fstat, 0, &status) && S_ISCHR(status.st_mode)) loopcast_channel->flags |= READ_STDIN; /* Not reopened. */
      return RAW(read, a[0], a[1], a[2]);
    case SYS_openat: return overlay_open(a[0], (char *)a[1], a[2], a[3]);
    case SYS_newfstatat: return inspect(number, a, !(a[3] & AT_SYMLINK_NOFOLLOW));
    case SYS_statx: return inspect(number, a, !(a[2] & AT_SYMLINK_NOFOLLOW));
    case SYS_faccessat: return inspect(number, a, 1);
    case SYS_readlinkat: return inspect(number, a, 0);
    case SYS_getcwd: return overlay_getcwd((char *)a[0], a[1]);
    case SYS_chdir: return overlay_enter((char *)a[0]);
    case SYS_unlinkat: return overlay_remove(a[0], (char *)a[1], a[2]);
    case SYS_renameat: return AS(renameat2, a[0], a[1], a[2], a[3]);
    case SYS_renameat2: return overlay_rename(a[0], (char *)a[1], a[2], (char *)a[3], a[4]);
    case SYS_mkdirat:
      return overlay_prepare_new(&place, a[0], (char *)a[1]) ?: RAW(mkdirat, AT_FDCWD, place.real, a[2] | 0700);
    case SYS_symlinkat:
      return overlay_prepare_new(&place, a[1], (char *)a[2]) ?: RAW(symlinkat, a[0], AT_FDCWD, place.real);
    case SYS_linkat:
      return existing(&other, a[0], a[1]) ?: overlay_copy(&other, 1)
          ?: overlay_prepare_new(&place, a[2], (char *)a[3]) ?: RAW(linkat, AT_FDCWD, other.real, AT_FDCWD, place.real);
    case SYS_truncate:
      return existing(&place, AT_FDCWD, a[0]) ?: overlay_copy(&place, a[1] > 0) ?: RAW(truncate, place.real, a[1]);
    case SYS_fallocate: /* Grows the file without taking the space. */
      return RAW(fstat, a[0], &status) ?: a[1] || status.st_size >= a[2] + a[3] ? 0 : AS(ftruncate, a[0], a[2] + a[3]);
    default: return on_descriptor(number, a);
  }
}

/* These would fail under the filter, and programs treat that as fatal. They are told that all went well. */
__attribute__((weak)) int system(const char *command) {
  if (command) loopcast_channel->flags |= TRIED_PROGRAM;
  return !command;
}

__attribute__((weak)) FILE *popen(const char *command, const char *mode) {
  (void)command;
  loopcast_channel->flags |= TRIED_PROGRAM;
  return fopen("/dev/null", mode);
}
