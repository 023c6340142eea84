/* Runs each loop unoptimised and optimised on the same memory, for every short trip count. Its arrays end at an
   unmapped page, start at one, or overlap. A number as the argument runs only that loop. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ROOM = 4 * PAGE, ARRAYS = 3, MARGIN = 160, SHORT = 70 };

typedef uint64_t Loop(char *, char *, char *, uint64_t count, uint64_t half, uint64_t seed);

/* The loop touches the bytes from `low` to `high` in its first iteration, and `step` more in each other. */
struct Array { int64_t low, high, step, size, only_half; };
struct Case { Loop *run; int64_t may_overlap; struct Array arrays[ARRAYS]; };
extern const struct Case plain_cases[], optimised_cases[];

static char *rooms[ARRAYS], before[ARRAYS][ROOM], expected[ARRAYS][ROOM], doing[100];
static uint64_t state = 1;

static uint64_t next(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 32;
}

static void crashed(int signal) {
  printf("%s: signal %d\n", doing, signal);
  exit(1);
}

static int agree(int index, int64_t count, int layout) {
  const struct Case *test = &plain_cases[index];
  char *pointers[ARRAYS], *starts[ARRAYS];
  int64_t lengths[ARRAYS], half = count / 2;
  for (int i = 0; i < ARRAYS; i++) {
    const struct Array *array = &test->arrays[i];
    int64_t trips = array->only_half ? half : count;
    int64_t length = trips ? (trips - 1) * array->step + array->high - array->low : 0;
    int64_t shift = next() % (layout == 2 ? 3 : layout == 3 ? MARGIN / array->size : 12) * array->size;
    if (2 * (length + MARGIN) > ROOM) return 1;
    if (layout < 2) pointers[i] = rooms[i] + (layout ? 0 : ROOM - length);
    else pointers[i] = rooms[layout == 4 ? next() % 2 : 0] + shift;
    /* The others begin about where the first ends. */
    if (layout == 5 && i > 0 && lengths[0] > MARGIN + 16) pointers[i] += (lengths[0] - MARGIN - 16) & -8;
    lengths[i] = length + MARGIN;
    starts[i] = pointers[i] - (layout == 0 ? MARGIN : 0);
    pointers[i] -= array->low;
  }
  uint64_t seed = next() << 32 | next();
  seed >>= next() % 2 * (next() % 64);
  snprintf(doing, sizeof doing, "loop %d, %ld iterations, layout %d", index, (long)count, layout);
  for (int i = 0; i < ARRAYS; i++) memcpy(before[i], starts[i], lengths[i]);
  uint64_t wanted = test->run(pointers[0], pointers[1], pointers[2], count, half, seed);
  for (int i = 0; i < ARRAYS; i++) memcpy(expected[i], starts[i], lengths[i]);
  for (int i = 0; i < ARRAYS; i++) memcpy(starts[i], before[i], lengths[i]);
  int same = optimised_cases[index].run(pointers[0], pointers[1], pointers[2], count, half, seed) == wanted;
  for (int i = 0; i < ARRAYS; i++) same &= !memcmp(expected[i], starts[i], lengths[i]);
  for (int i = 0; i < ARRAYS; i++) memcpy(starts[i], before[i], lengths[i]);
  if (!same) printf("%s: differs\n", doing);
  return same;
}

int main(int argc, char **argv) {
  char *all = mmap(NULL, ARRAYS * (ROOM + PAGE) + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < ARRAYS; i++) {
    rooms[i] = all + PAGE + i * (ROOM + PAGE);
    if (all == MAP_FAILED || mprotect(rooms[i], ROOM, PROT_READ | PROT_WRITE)) return 2;
    for (int at = 0; at < ROOM; at++) rooms[i][at] = next() % 4 ? next() : next() % 3 - 1;
  }
  signal(SIGSEGV, crashed), signal(SIGFPE, crashed);
  int failures = 0;
  for (int index = 0; plain_cases[index].run; index++) {
    int same = 1;
    state = index;
    if (argc > 1 && index != atoi(argv[1])) continue;
    for (int count = 0; count < 300 && same; count += count < SHORT ? 1 : 29)
      for (int layout = 0; layout < (plain_cases[index].may_overlap ? 6 : 2) && same; layout++)
        same = agree(index, count, layout);
    failures += !same;
  }
  return failures != 0;
}
