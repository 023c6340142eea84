/* Shared by the C and C++ workloads. Each takes a number of rounds (default 1), and prints a
   running checksum after each phase of the last round, so that a wrong line points at a phase. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                          \
  do {                                                            \
    if (!(condition)) {                                           \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition);     \
      exit(1);                                                    \
    }                                                             \
  } while (0)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static uint64_t checksum = 1, random_state = 0x9e3779b97f4a7c15u;
static int rounds_left;

static inline void mix(uint64_t value) {
  checksum = (checksum ^ value) * 0x100000001b3u;
  checksum ^= checksum >> 29;
}

static inline void mix_bytes(const void *data, size_t size) {
  const unsigned char *bytes = (const unsigned char *)data;
  mix(size);
  for (; size >= 8; size -= 8, bytes += 8) {
    uint64_t word;
    memcpy(&word, bytes, 8);
    mix(word);
  }
  while (size--) mix(*bytes++);
}

static inline uint32_t random_below(uint32_t limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(((random_state >> 32) * limit) >> 32);
}

static inline void end_phase(const char *name) {
  if (rounds_left == 1) printf("%s %016llx\n", name, (unsigned long long)checksum);
}

/* Prose made of a skewed vocabulary, with numbers, and optionally runs, repeats and noise. */
static inline void fill_sample(unsigned char *out, size_t size, int binary) {
  static const char *const syllables[] = {"an", "ter", "qui", "lo", "ing", "re", "st", "o",
                                          "ma", "the", "ex", "ul", "con", "i", "de", "ph"};
  size_t at = 0;
  while (at + 400 < size) {
    uint32_t kind = random_below(1000), length = 8 + random_below(300);
    if (binary && kind < 2) {
      memset(out + at, (int)random_below(256), length);
      at += length;
    } else if (binary && kind < 4) {
      while (length--) out[at++] = (unsigned char)random_below(256);
    } else if (binary && kind < 12 && at > length) {
      memcpy(out + at, out + random_below((uint32_t)(at - length)), length);
      at += length;
    } else if (kind > 950) {
      for (length = 1 + length % 6; length--;) out[at++] = (unsigned char)('0' + random_below(10));
      out[at++] = kind & 1 ? '\n' : '-';
    } else {
      uint32_t word = random_below(1 + random_below(1 + random_below(4096)));
      do {
        for (const char *c = syllables[word % 16]; *c; c++) out[at++] = (unsigned char)*c;
      } while (word /= 16);
      out[at++] = kind % 61 == 0 ? '@' : kind % 17 == 0 ? '.' : ' ';
    }
  }
  memset(out + at, ' ', size - at);
}

static void run_round(void);

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (rounds_left = argc > 1 ? atoi(argv[1]) : 1; rounds_left > 0; rounds_left--) run_round();
  return 0;
}
