// Calls each function of `cases` with every pair of some awkward numbers, and with memory that holds them too.
// Prints a hash of each one's results and of what it left in memory.
#include <stdint.h>
#include <stdio.h>

extern uint64_t (*const cases[])(uint64_t, uint64_t, uint64_t *);

static const uint64_t numbers[] = {
    0, 1, 2, 3, 6, 7, 31, 42, 63, 127, 128, 255, 1234, 0x7fff, 0x8000, 0xfedc, 0x7fffffff, 0x80000000, 0xffffffff,
    1ull << 40, 0x0123456789abcdef, INT64_MAX, 1ull << 63, -126, -42, -1,
};

int main(void) {
    const size_t count = sizeof numbers / sizeof *numbers;
    for (int index = 0; cases[index]; index++) {
        uint64_t hash = 0;
        for (size_t pair = 0; pair < count * count; pair++) {
            uint64_t a = numbers[pair / count], b = numbers[pair % count];
            uint64_t seen[] = {a, b, ~a, a * b, 0};
            seen[4] = cases[index](a, b, seen);
            for (int word = 0; word < 5; word++) hash = (hash ^ hash >> 29 ^ seen[word]) * 0x9e3779b97f4a7c15;
        }
        printf("%d: %016lx\n", index, (unsigned long)hash);
    }
}
