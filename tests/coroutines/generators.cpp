#include "support.h"

Generator<long> count(long from) {
  for (;; from++) co_yield from;
}

Generator<long> without_multiples(Generator<long> numbers, long factor) {
  for (long n; next(numbers, n);)
    if (n % factor) co_yield n;
}

Generator<long> sieve(Generator<long> numbers) {
  long prime;
  next(numbers, prime);
  co_yield prime;
  for (auto rest = sieve(without_multiples(static_cast<Generator<long> &&>(numbers), prime)); next(rest, prime);)
    co_yield prime;
}

// The argument is in the caller's memory, which is gone by the first resumption.
struct Samples { double values[9]; };
Generator<double> running_means(Samples samples, Noisy witness) {
  long double sum = 0;
  for (int seen = 0; double value : samples.values) co_yield (sum += value) / ++seen;
}

Generator<long> failing(int count) {
  Noisy local(7);
  while (count--) co_yield count;
  throw 42;
}

template <class T> void show(Generator<T> generator, int limit) {
  try {
    for (T value; limit-- && next(generator, value);) std::printf("%g ", double(value));
  } catch (int thrown) {
    std::printf("caught %d, done %d ", thrown, generator.handle.done());
  }
}

int main() {
  show(sieve(count(2)), 50);
  for (int limit : (int[]){0, 3, 20}) show(running_means({1, 2, 4, 8, 16, 32, 64, 128, 256}, 5), limit);
  show(failing(3), 9);
  long total = 0;
  auto lambda = [&total](int step) -> Generator<long> {
    for (;;) co_yield total += step;
  };
  show(lambda(3), 4);
  std::printf("%ld, %d frames\n", total, live_frames);
}
