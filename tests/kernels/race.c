/* Races the kernels of two shared objects: race FIRST SECOND ROUNDS NAME...
   Prints each name and the least nanoseconds that a call took in each. Fails if their results differ. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Lengths that leave different remainders. All the data of a kernel fits the first-level cache, or nearly. */
static const size_t LENGTHS[] = {1000, 1024, 333, 61};
enum { BYTES = 9 * 1024 + 320, CALLS = 16 };

typedef uint64_t Kernel(void *, const void *, const void *, size_t);

static _Alignas(64) unsigned char arrays[3][BYTES], first_output[BYTES];

static void fill(const char *name) {
  uint64_t state = 1;
  for (int array = 0; array < 3; array++)
    for (size_t at = 0; at < BYTES;) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      double whole = (int)(state >> 60) - 5;
      float narrow = whole;
      size_t size = name[0] != 'f' ? 1 : name[1] == '3' ? 4 : 8;
      memcpy(arrays[array] + at, size == 1 ? (char *)&state + 5 : size == 4 ? (char *)&narrow : (char *)&whole, size);
      at += size;
    }
}

static uint64_t run(Kernel *kernel) {
  uint64_t hash = 0;
  for (size_t i = 0; i < sizeof LENGTHS / sizeof *LENGTHS; i++)
    hash = hash * 1000003 + kernel(arrays[0], arrays[1], arrays[2], LENGTHS[i]);
  return hash;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
  for (int index = 4; index < argc; index++) {
    const char *name = argv[index];
    Kernel *kernels[2];
    uint64_t results[2];
    double least[2] = {1e18, 1e18};
    for (int side = 0; side < 2; side++) {
      void *library = dlopen(argv[1 + side], RTLD_NOW);
      if (!library || !(kernels[side] = dlsym(library, name))) return fprintf(stderr, "%s\n", dlerror()), 1;
      memcpy(first_output, arrays[0], BYTES);
      fill(name);
      results[side] = run(kernels[side]);
    }
    if (results[0] != results[1] || memcmp(first_output, arrays[0], BYTES))
      return fprintf(stderr, "the results of %s differ\n", name), 1;
    /* Turns are short, so that many go undisturbed on a busy machine. */
    for (int turn = 0; turn < 2 * atoi(argv[3]); turn++) {
      double start = now();
      for (int call = 0; call < CALLS; call++) run(kernels[turn % 2]);
      double time = (now() - start) / CALLS;
      if (time < least[turn % 2]) least[turn % 2] = time;
    }
    printf("%s %.0f %.0f\n", name, least[0], least[1]);
  }
}
