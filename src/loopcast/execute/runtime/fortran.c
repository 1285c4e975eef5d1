/* Stands in for flang's array assignment where only its effect on the target's shape is needed. */
#include <stddef.h>
#include <stdint.h>

/* The layout of CFI_cdesc_t in flang's ISO_Fortran_binding.h. */
struct descriptor {
  void *base;
  size_t element_size;
  int32_t version;
  uint8_t rank, type, attribute, extra;
  struct { int64_t lower, extent, stride; } dimensions[];
};

void _FortranAAssign(struct descriptor *, const struct descriptor *, const char *, int);

void loopcast_reshape(struct descriptor *to, const struct descriptor *from, const char *file, int line) {
  int fits = to->base && to->element_size == from->element_size;
  for (int i = 0; fits && i < from->rank; i++) fits = to->dimensions[i].extent == from->dimensions[i].extent;
  if (!fits) _FortranAAssign(to, from, file, line);
}
