#include <new>
#include <thread>

#include "support.h"

Task ready(long value) { co_return value; }

// Without tail calls, each turn would take stack.
Task long_chain(long turns) {
  long sum = 0;
  for (long turn = 0; turn < turns; turn++) sum += co_await ready(turn);
  co_return sum;
}

Task fibonacci(long n) {
  Noisy local(n);
  co_return n < 2 ? co_await Pause{n + 3} - 3 : co_await fibonacci(n - 1) + co_await fibonacci(n - 2);
}

// It starts at once and destroys its own frame, so the ramp must not look there afterwards.
struct Receipt {
  long number;
  Receipt(long number) : number(number) {}
  struct promise_type : CheckedFrame {
    static inline bool is_full;
    static void *operator new(std::size_t size) noexcept { return is_full ? nullptr : CheckedFrame::operator new(size); }
    static Receipt get_return_object_on_allocation_failure() { return -1; }
    Receipt get_return_object() { return 77; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
  };
};

struct OnNewThread : std::suspend_always {
  void await_suspend(std::coroutine_handle<> self) { std::thread(self).join(); }
};
thread_local long this_thread = 1;

Receipt detached(bool hops) {
  Noisy local(this_thread = 9);
  if (hops) co_await OnNewThread{};
  std::printf("%ld ", this_thread);
}

// The result is converted from the promise's object only once the coroutine has suspended.
struct Late {
  long seen;
  struct promise_type : CheckedFrame {
    long progress = 0;
    struct Proxy {
      promise_type *promise;
      operator Late() { return {promise->progress}; }
    };
    Proxy get_return_object() { return {this}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    Pause yield_value(long value) { return {progress = value}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};
Late late() { co_yield 33; }

int main() {
  drive(long_chain(500000), 1);
  for (int steps : {0, 1, 4, 99}) drive(fibonacci(5), steps);
  std::printf("%ld ", detached(false).number);
  std::printf("%ld ", detached(true).number);
  Receipt::promise_type::is_full = true;
  std::printf("%ld %ld ", detached(false).number, late().seen);
  parked.resume();
  std::printf("%d frames\n", live_frames);
}
