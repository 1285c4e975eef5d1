/* Probes of one x86-64 core: its instructions, its branches and how far it looks ahead. */
#include "probe.h"

#include <immintrin.h>
#include <stdlib.h>

enum { CHAINS = 12, LINKS = 24, BESIDE = 5 };
static _Alignas(64) char bytes[4096];

/* NAME runs independent instructions, and NAME_chain dependent ones. `step` changes x, and may use c. */
#define OPERATION(name, type, hide, start, constant, step) \
  PROBE(name) { \
    type all[CHAINS], c = constant; \
    hide(c); \
    TIMES(CHAINS) all[i] = start; \
    ROUNDS TIMES(2 * CHAINS) { type x = all[i % CHAINS]; hide(x); step; hide(x); all[i % CHAINS] = x; } \
    return 2.0 * CHAINS * rounds; \
  } \
  PROBE(name##_chain) { \
    type x = start, c = constant; \
    hide(c); \
    ROUNDS TIMES(LINKS) { hide(x); step; hide(x); } \
    return 1.0 * LINKS * rounds; \
  }

#ifdef __FMA__
#define FUSED(bits) OPERATION(fused##bits, d##bits, REAL, 1.1, 0.37, x = __builtin_elementwise_fma(x, c, c))
#else
#define FUSED(bits)
#endif

/* The roots have an addition each, or they would soon be of 1, which some processors find quickly. Loads and stores
   fall on every multiple of 8 bytes, as those of a stencil do. */
#define AT_WIDTH(bits) \
  OPERATION(add##bits, d##bits, REAL, 1.1, 0.37, x += c) \
  OPERATION(multiply##bits, d##bits, REAL, 1.1, 1.0000000001, x *= c) \
  OPERATION(divide##bits, d##bits, REAL, 1.1, 0.37, x = c / x) \
  OPERATION(divide_single##bits, s##bits, REAL, 1.1f, 0.37f, x = c / x) \
  OPERATION(root##bits, d##bits, REAL, 1.1, 0.37, x = __builtin_elementwise_sqrt(x) + c) \
  OPERATION(root_single##bits, s##bits, REAL, 1.1f, 0.37f, x = __builtin_elementwise_sqrt(x) + c) \
  OPERATION(logic##bits, d##bits, REAL, 1.1, 0.37, x = -x) \
  FUSED(bits) \
  PROBE(load##bits) { \
    char *base = bytes; \
    ROUNDS { WHOLE(base); TIMES(32) { d##bits x = *(d##bits *)(base + 72 * i); REAL(x); } } \
    return 32.0 * rounds; \
  } \
  PROBE(store##bits) { \
    char *base = bytes; \
    d##bits x = 1; \
    ROUNDS { WHOLE(base); TIMES(32) *(volatile d##bits *)(base + i / 8 * (512 + 8) + i % 8 * bits / 8) = x; } \
    return 32.0 * rounds; \
  }

AT_WIDTH(64)
AT_WIDTH(128)
OPERATION(shuffle128, d128, REAL, 1.1, 0.37, x = _mm_shuffle_pd(x, c, 1))
OPERATION(convert128, s128, REAL, 1.1f, 0, x = _mm_cvtepi32_ps((__m128i)x))
#ifdef __AVX__
AT_WIDTH(256)
OPERATION(shuffle256, d256, REAL, 1.1, 0.37, x = _mm256_permute2f128_pd(x, c, 0x21))
OPERATION(convert256, s256, REAL, 1.1f, 0, x = _mm256_cvtepi32_ps((__m256i)x))
#endif
#ifdef __AVX2__
OPERATION(gather256, d256, REAL, 0, 0, x = _mm256_i64gather_pd((double *)(bytes + 4032), (__m256i)x, 8))
#endif
#ifdef __AVX512F__
AT_WIDTH(512)
OPERATION(shuffle512, d512, REAL, 1.1, 0.37, x = _mm512_shuffle_f64x2(x, c, 0x4e))
OPERATION(convert512, s512, REAL, 1.1f, 0, x = _mm512_cvtepi32_ps((__m512i)x))
OPERATION(gather512, d512, REAL, 0, 0, x = _mm512_i64gather_pd((__m512i)x, (double *)(bytes + 4032), 8))
#endif

OPERATION(integer64, long, WHOLE, 3, 5, x ^= c)
OPERATION(integer_multiply64, long, WHOLE, 3, 5, x *= c)
OPERATION(integer_divide64, int, WHOLE, 1234567, 1000, x = x / c + 1234567)
OPERATION(round_trip, long, WHOLE, 3, 0, double y = x; REAL(y); x = y)

PROBE(integer_load64) {
  long *base = (long *)bytes;
  ROUNDS { WHOLE(base); TIMES(48) { long x = base[9 * i]; WHOLE(x); } }
  return 48.0 * rounds;
}

PROBE(integer_load64_chain) {
  long x = 0, *zero = (long *)(bytes + 4032);
  ROUNDS TIMES(LINKS) { WHOLE(x); x = zero[x]; WHOLE(x); }
  return 1.0 * LINKS * rounds;
}

/* Additions and multiplications together, which some cores give to the same units. */
PROBE(mixed) {
  double all[2 * CHAINS], c = 1.0000000001;
  REAL(c);
  ROUNDS TIMES(2 * CHAINS) { all[i] = i % 2 ? c + c : c * c; REAL(all[i]); REAL(c); }
  return 2.0 * CHAINS * rounds;
}

/* A number that goes through memory. */
PROBE(store64_chain) {
  double x = 1, c = 0.37, *place = (double *)bytes;
  REAL(c);
  ROUNDS TIMES(LINKS) { *(volatile double *)place = x; x = *(volatile double *)place + c; }
  return 1.0 * LINKS * rounds;
}

PROBE(instruction) {
  ROUNDS TIMES(94) __asm__ volatile("nopl (%rax)");
  return 95.0 * rounds;
}

/* A loop of a few instructions. It begins at each multiple of 16 bytes in turn, as a compiler's may. */
PROBE(taken_branch) {
#define LOOP_AT(offset) \
  __asm__ volatile("mov %0, %%rax; .p2align 6; .nops " #offset "; 1: .rept 3; nopl 0x100(%%rax); .endr; dec %%rax; jg 1b" \
                   : : "r"(rounds) : "rax", "cc")
  LOOP_AT(64); LOOP_AT(16); LOOP_AT(32); LOOP_AT(48);
  return 4.0 * rounds;
}

/* Independent chains of 48 operations: the farther the core looks ahead, the more of them it overlaps. */
PROBE(window) {
  double c = 1.0000001, *place = (double *)bytes;
  REAL(c);
  ROUNDS {
    double x = *(volatile double *)place;
    TIMES(24) { x *= c; REAL(x); x += c; REAL(x); }
    *(volatile double *)(place + 8) = x;
  }
  return rounds;
}

/* Loads, multiplications and additions that depend on one another, in numbers that keep each unit equally busy. */
PROBE(balanced) {
  double *x = (double *)bytes, c = 1.0000001;
  REAL(c);
  ROUNDS {
    WHOLE(x);
    TIMES(8) {
      double sum = c;
      for (int term = 0; term < 4; term++) { double y = x[8 * i + term] * c; REAL(y); sum += y; }
      x[128 + 8 * i] = sum;
    }
  }
  return 32.0 * rounds;
}

/* One chain of operations, and beside each link about as many independent ones as fit in the time that it takes. */
PROBE(busy_chain) {
  double x = 1, c = 1.0000000001, *from = (double *)bytes;
  REAL(c);
  ROUNDS {
    WHOLE(from);
    TIMES(8) {
      x = i % 2 ? x * c : x + c;
      REAL(x);
      _Pragma("unroll") for (int j = 0; j < BESIDE; j++) { double y = from[8 * i + j] * c; REAL(y); y += c; REAL(y); }
    }
  }
  return 8.0 * rounds;
}

/* With `detail`, the branch goes either way by chance, and half of its predictions fail. */
PROBE(branch) {
  static char ways[1 << 20];
  for (size_t at = 0; !rounds && at < sizeof ways; at++) ways[at] = detail ? random() & 1 : at & 1;
  long sum = 0;
  ROUNDS if (ways[round % sizeof ways]) { sum++; WHOLE(sum); }
  return rounds;
}
