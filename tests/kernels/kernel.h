/* A kernel reads `a` and `b`, which each hold 8 * n bytes and some more, and may write as much of `out`.
   Its name starts with the type that `race.c` fills the three with: `f32_`, `f64_`, or `int_` for random bytes.
   Floats are small whole numbers, so that sums are exact in any order. */
#include <stddef.h>
#include <stdint.h>

#define KERNEL(name, Out, In) uint64_t name(Out *out, const In *a, const In *b, size_t n)
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
