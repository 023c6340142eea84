#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

void probe(void);

enum colour { RED = -1, GREEN = 5, BLUE };
typedef struct point { int x, y; } point;
union word { unsigned whole; unsigned char bytes[4]; };
struct item {
    const char *name;
    point at;
    double price;
    unsigned in_stock : 1;
    int rating : 5;
    enum colour colour;
    short sizes[2][3];
    struct item *next;
};

struct item shelf[2] = {
    {"lamp", {1, 2}, 19.5, 1, -3, GREEN, {{1, 2, 3}, {4, 5, 6}}, &shelf[1]},
    {"desk", {3, 4}, 120.25, 0, 7, RED, {{0}}, NULL},
};
static long visits = 40;
_Thread_local int per_thread = 77;
volatile int three = 3;

static inline int area(point corner, int scale) {
    int base = corner.x * corner.y;
    probe();
    return base * scale;
}

__attribute__((noinline)) double worth(struct item copy, int count, float rate) {
    static int calls;
    double total = copy.price * count;
    calls++;
    if (count > 2) {
        double total = rate * 2;
        probe();
        visits += (long)total;
    }
    visits += area(copy.at, count);
    return total * rate + calls;
}

__attribute__((noinline)) long sum(int count, ...) {
    long total = 0;
    va_list list;
    va_start(list, count);
    for (int i = 0; i < count; i++) {
        total += va_arg(list, int);
        probe();
    }
    va_end(list);
    return total;
}

__attribute__((noinline)) int many(char a, short b, int c, long d, bool e, unsigned f, int g, long double h) {
    int squares[c];
    _Alignas(64) int aligned[2] = {g, f};
    __int128 wide = (__int128)d << 70;
    for (int i = 0; i < c; i++)
        squares[i] = i * i;
again:
    probe();
    if (--a > 'x')
        goto again;
    return squares[c - 1] + aligned[e] + b + (int)h + (int)(wide >> (68 + c));
}

int main(void) {
    union word word = {0x01020304};
    int (*callback)(char, short, int, long, bool, unsigned, int, long double) = many;
    double value = worth(shelf[0], three, 0.5f);
    long total = sum(three, 10, 20, 30);
    int rest = callback('z', -2, three, 4, true, 6, 7, 8.5L);
    probe();
    printf("%g %ld %d %d %ld\n", value, total, rest, word.bytes[three] + per_thread, visits);
    return 0;
}
