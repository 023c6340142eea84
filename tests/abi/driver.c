/* Runs each caller that `cargo xtask abi` generated, and prints one line for it. Each runs in its
   own process, so that one crash does not hide the rest. */
#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REPORTED = 42, SECONDS_PER_CALL = 30 };

extern void (*const callers[])(void);

/* An emulated machine has no processes. */
static int cannot_fork;
static jmp_buf next_call;

void wrong(const char *place) {
  dprintf(STDOUT_FILENO, "%s is wrong\n", place);
  if (cannot_fork) longjmp(next_call, 1);
  _exit(REPORTED);
}

/* A call that wrecks the stack can return anywhere, even into the loop below, where it must not fork again. */
static volatile int is_child;

int main(void) {
  for (volatile int index = 0; callers[index]; index++) {
    dprintf(STDOUT_FILENO, "f%d: ", index);
    if (is_child) _exit(1);
    pid_t child = fork();
    if (child < 0 && errno == ENOSYS) {
      cannot_fork = 1;
      if (!setjmp(next_call)) callers[index](), dprintf(STDOUT_FILENO, "ok\n");
      continue;
    } else if (child == 0) {
      is_child = 1;
      alarm(SECONDS_PER_CALL);
      callers[index]();
      _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) return 1;
    if (status == 0) {
      dprintf(STDOUT_FILENO, "ok\n");
    } else if (!WIFEXITED(status) || WEXITSTATUS(status) != REPORTED) {
      dprintf(STDOUT_FILENO, "crashed with wait status %d\n", status);
    }
  }
  return 0;
}
