// A generator, a lazy task and a scheduler, on frames that are filled with rubbish before and after their use.
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

inline int live_frames;

struct CheckedFrame {
  static void *operator new(std::size_t size) {
    live_frames++;
    auto *memory = static_cast<std::size_t *>(std::memset(std::malloc(size + 16), 0xab, size + 16));
    *memory = size;
    return memory + 2;
  }
  [[gnu::noinline]] static void operator delete(void *frame, std::size_t size) {
    live_frames--;
    if (static_cast<std::size_t *>(frame)[-2] != size) std::abort();
    std::memset(frame, 0xdd, size);  // It is never reused, so that a late read finds this.
  }
};

// Says when it is made and destroyed, and notices if it was moved in between.
struct Noisy {
  long id;
  Noisy *self = this;
  Noisy(long id) : id(id) { std::printf("+%ld ", id); }
  Noisy(const Noisy &other) : Noisy(other.id + 1000) {}
  ~Noisy() { std::printf(self == this ? "-%ld " : "moved %ld ", id); }
};

template <class Promise> struct Owner {
  using promise_type = Promise;
  std::coroutine_handle<Promise> handle;
  Owner(Promise &promise) : handle(std::coroutine_handle<Promise>::from_promise(promise)) {}
  Owner(Owner &&other) : handle(other.handle) { other.handle = nullptr; }
  ~Owner() {
    if (handle) handle.destroy();
  }
};

template <class T> struct Yielder : CheckedFrame {
  T value;
  Owner<Yielder> get_return_object() { return *this; }
  std::suspend_always initial_suspend() { return {}; }
  std::suspend_always final_suspend() noexcept { return {}; }
  std::suspend_always yield_value(T next) { return value = next, std::suspend_always{}; }
  void return_void() {}
  void unhandled_exception() { throw; }
};
template <class T> using Generator = Owner<Yielder<T>>;

template <class T> bool next(Generator<T> &generator, T &value) {
  generator.handle.resume();
  return !generator.handle.done() && (value = generator.handle.promise().value, true);
}

struct Worker : CheckedFrame {
  long result = 0;
  std::exception_ptr exception;
  std::coroutine_handle<> waiter = std::noop_coroutine();
  struct Finish : std::suspend_always {
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Worker> self) noexcept {
      return self.promise().waiter;
    }
  };
  Owner<Worker> get_return_object() { return *this; }
  std::suspend_always initial_suspend() { return {}; }
  Finish final_suspend() noexcept { return {}; }
  void return_value(long value) { result = value; }
  void unhandled_exception() { exception = std::current_exception(); }
};
using Task = Owner<Worker>;

struct Join : std::suspend_always {
  std::coroutine_handle<Worker> task;
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) {
    task.promise().waiter = waiter;
    return task;
  }
  long await_resume() {
    if (task.promise().exception) std::rethrow_exception(task.promise().exception);
    return task.promise().result;
  }
};
inline Join operator co_await(Task &&task) { return {{}, task.handle}; }

// Suspends in one of four ways, by its value, and gives that back.
inline std::coroutine_handle<> parked;
struct Pause {
  long value;
  bool await_ready() { return value % 5 == 0; }
  bool await_suspend(std::coroutine_handle<> self) {
    if (value % 53 == 1) throw value;
    return value % 5 != 2 && (parked = self, true);
  }
  long await_resume() { return value; }
};

// Resumes a task at most `steps` times, and then destroys it wherever it is.
inline void drive(Task task, int steps) {
  for (parked = task.handle; steps-- && !task.handle.done(); std::printf("| ")) parked.resume();
  Worker &worker = task.handle.promise();
  std::printf("= %ld%s ", worker.result, worker.exception ? " thrown" : "");
}
