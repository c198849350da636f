// A server of a few of LLVM 22's opcodes, with the flaw that its argument names. It shows that flaw
// only in a case with 4 ports, so a test has other cases that must still pass.
#include <signal.h>

#include "handover.h"

enum { NOOP = 0x63000000, EXIT, ABORT = 0x6300000D, TEST_INCREMENT = 0x63008000 };

static struct warpcall_case served;
static const char *flaw = "";

static bool has(const char *name) { return served.ports == 4 && strcmp(flaw, name) == 0; }

static uint32_t *outbox(uint32_t port) { return (uint32_t *)served.memory + port; }

static bool is_ours(uint32_t port) {
  return __atomic_load_n(outbox(served.ports + port), __ATOMIC_ACQUIRE) != *outbox(port);
}

static void flip(uint32_t port) { __atomic_store_n(outbox(port), !*outbox(port), __ATOMIC_RELEASE); }

static void hang(void) {
  signal(SIGTERM, SIG_IGN);
  for (;;) pause();
}

static void flood(int descriptor) {
  static const char newlines[1 << 16] = {[0 ... (1 << 16) - 1] = '\n'};
  while (write(descriptor, newlines, sizeof newlines) > 0) {}
}

static void misbehave(void) {
  if (has("crashes")) fputs("last \033[2Jwords\n", stderr), raise(SIGSEGV);
  if (has("exits")) exit(0);
  if (has("hangs")) hang();
  if (has("floods-stdout")) flood(1);
  if (has("floods-stderr")) flood(2);
  if (has("floods-the-channel")) flood(WARPCALL_CHANNEL);
  if (has("babbles")) dprintf(WARPCALL_CHANNEL, "exit soon\n");
  if (has("truncates")) warpcall_require(ftruncate(WARPCALL_MEMORY, 0) == 0, "ftruncate");
  if (has("makes-a-fifo")) warpcall_require(system("mkfifo fifo") == 0, "mkfifo");
  if (has("leaks")) dprintf(WARPCALL_CHANNEL, "handles 1\n");
  if ((has("leaves-a-child") || has("leaves-a-runaway")) && fork() == 0) {
    if (has("leaves-a-runaway")) setsid();
    hang();
  }
}

static void serve(uint32_t port) {
  uint64_t *header = (uint64_t *)served.memory + served.ports + 2 * port;
  uint64_t *slots = (uint64_t *)served.memory + 3 * served.ports + 8 * served.lanes * port;
  uint32_t opcode = (uint32_t)header[1];
  misbehave();
  if (opcode == EXIT || opcode == ABORT) {
    for (flip(port); !is_ours(port);) sched_yield();
    if (opcode == ABORT) abort();
    exit(has("exits-with-another-status") ? 1 : (int)slots[8 * __builtin_ctzll(header[0])]);
  }
  if (opcode != NOOP && opcode != TEST_INCREMENT && !has("answers-anything")) return;
  if (opcode == NOOP && has("drops-posted-calls")) return;
  for (uint32_t lane = 0; lane < served.lanes && opcode == TEST_INCREMENT; lane++) {
    if (header[0] >> lane & 1 || has("serves-idle-lanes")) slots[8 * lane] += 1 + has("miscounts");
  }
  flip(port);
}

int main(int count, char **arguments) {
  if (count > 1) flaw = arguments[1];
  served = warpcall_begin("releases 22\nlanes 32\nports NOOP EXIT ABORT TEST_INCREMENT");
  if (has("exits-at-once")) return 7;
  if (has("is-never-ready")) hang();
  if (has("stays-in-another-folder")) warpcall_require(chdir("..") == 0, "chdir");
  if (!has("trusts-the-memory")) memset(served.memory, 0, 8 * served.ports);
  warpcall_ready();
  for (bool is_last = false; !is_last;) {
    is_last = warpcall_should_stop();
    for (uint32_t port = 0; port < served.ports; port++) {
      if (is_ours(port)) serve(port);
    }
  }
  if (has("never-stops")) hang();
  return has("fails-to-stop") ? 3 : 0;
}
