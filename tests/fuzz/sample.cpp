// A little of everything that clang++ puts in IR and in debug information, for the fuzzer to mutate.
#include <stdarg.h>
extern "C" {
void *malloc(unsigned long), free(void *);
unsigned long strlen(const char *);
int printf(const char *, ...), memcmp(const void *, const void *, unsigned long);
}
namespace space {
enum class Kind : char { plain, fancy = -3 };
struct Base {
  virtual ~Base();
  virtual int get() const = 0;
  static const int count = 3;
};
template <class T, int N> struct Row : virtual Base {
  T cells[N];
  unsigned low : 3, high : 9;
  union { float real; Kind kind; };
  int get() const override { return cells[low] + high; }
};
}
using space::Row;
thread_local int depth = 2;
int Row<short, 4>::*member;

int risky(int n) try {
  Row<short, 4> row;
  for (int i = 0; i < 4; i++) row.cells[i] = n * i;
  if (printf("%s\n", "row") > depth) throw n;
  return row.get();
} catch (int thrown) {
  return thrown;
}

long total(int n, ...) {
  va_list list;
  va_start(list, n);
  char *copy = (char *)malloc(16), stack[n];
  long sum = strlen("four") + memcmp(stack, "ab", 2) + va_arg(list, long double);
  free(copy);
  static void *next[] = {&&again, &&done};
again:
  asm("incq %0" : "+r"(sum));
  goto *next[__atomic_fetch_add(&n, 1, __ATOMIC_RELAXED) & 1];
done:
  return sum;
}
