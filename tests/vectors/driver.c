/* Runs each function of a generated module on seeded inputs, and prints its name and a hash of its outputs.
   With a name as its argument it prints the inputs and outputs of that function instead.

   A function gets 64 bytes each of three operands, then 64 zeros; and 64 zeroed bytes for its result. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 64, OPERANDS = 3, ROUNDS = 48 };
enum lane { BYTES = 1, WORDS = 2, DWORDS = 4, QWORDS = 8, FLOATS = 20, DOUBLES = 24 };

extern const struct test {
    void (*run)(const void *in, void *out);
    const char *name;
    int64_t lane;
} tests[];

static uint64_t state;

static uint64_t next(void) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state * 0x2545f4914f6cdd1d >> 1 ^ state << 40;
}

static double some_float(void) {
    static const double edges[] = {0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1.0, 0.49999997, 8388609.0,
                                   2147483648.0, 4294967040.0, -2147483648.0, 1e-40, 1e30, INFINITY, -INFINITY, NAN};
    if (next() % 3 == 0) return edges[next() % (sizeof edges / sizeof *edges)];
    return (double)(int64_t)next() / (double)(1ull << (20 + next() % 44));
}

static uint64_t some_int(int bits) {
    switch (next() % 6) {
    case 0: return next() % 5 - 2;
    case 1: return (1ull << (bits - 1)) + next() % 3 - 1;
    case 2: return (1ull << next() % bits) - next() % 2;
    default: return next();
    }
}

static void fill(unsigned char *in, enum lane lane) {
    int size = lane % 16;
    for (int at = 0; at < OPERANDS * SIZE; at += size) {
        double wide = some_float();
        float narrow = (float)wide;
        uint64_t bits = some_int(8 * size);
        memcpy(in + at, lane == FLOATS ? (void *)&narrow : lane == DOUBLES ? (void *)&wide : &bits, size);
        /* Compares need lanes that are equal, or equal in their upper halves. */
        int kept = next() % 2 ? size : size / 2;
        if (at >= SIZE && next() % 4 == 0 && (lane < FLOATS || kept == size))
            memcpy(in + at + size - kept, in + at - SIZE + size - kept, kept);
    }
}

static void show(const char *label, const unsigned char *bytes) {
    printf("%s", label);
    for (int at = 0; at < SIZE; at++) printf(at % 4 ? "%02x" : " %02x", bytes[at]);
    printf("\n");
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct test *test = tests; test->run; test++) {
        if (count > 1 && strcmp(words[1], test->name)) continue;
        uint64_t hash = 0;
        static _Alignas(SIZE) unsigned char inputs[DOUBLES + 1][ROUNDS][(OPERANDS + 1) * SIZE];
        static char is_filled[DOUBLES + 1];
        state = 0x9e3779b97f4a7c15;
        for (int round = 0; round < ROUNDS && !is_filled[test->lane]; round++) fill(inputs[test->lane][round], test->lane);
        is_filled[test->lane] = 1;
        for (int round = 0; round < ROUNDS; round++) {
            _Alignas(SIZE) unsigned char out[SIZE] = {0};
            const unsigned char *in = inputs[test->lane][round];
            test->run(in, out);
            for (int at = 0; at < SIZE; at += 4) {
                uint32_t word;
                memcpy(&word, out + at, 4);
                hash = (hash ^ word) * 0x100000001b3 + (hash >> 29);
            }
            if (count > 1) show("a", in), show("b", in + SIZE), show("c", in + 2 * SIZE), show("=", out);
        }
        printf("%s: %016llx\n", test->name, (unsigned long long)hash);
    }
}
