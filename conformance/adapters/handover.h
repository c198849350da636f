// The server's end of warpcall's hand-over, for C and C++. docs/other-servers.md describes it.
//
//   struct warpcall_case served = warpcall_begin("releases 23\nlanes 32\nports NOOP\n");
//   ... attach a server to served.memory ...
//   warpcall_ready();
//   for (bool is_last = false; !is_last;) {
//     is_last = warpcall_should_stop();
//     ... serve all that waits ...
//   }
#ifndef WARPCALL_HANDOVER_H
#define WARPCALL_HANDOVER_H

#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WARPCALL_CHANNEL = 3, WARPCALL_MEMORY = 4, WARPCALL_UP = 5, WARPCALL_DOWN = 6 };

struct warpcall_case {
  bool is_ring;
  // The ports, or the ring's header and slots.
  void *memory;
  size_t bytes;
  // Of the ports.
  uint32_t release, ports, lanes;
  // Of the ring.
  uint32_t slots;
  void *up, *down;
  size_t up_bytes, down_bytes;
};

// Adds a line to the case's finding, should it fail. Standard error belongs to the device.
__attribute__((format(printf, 1, 2))) static inline void warpcall_note(const char *format, ...) {
  char text[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  dprintf(WARPCALL_CHANNEL, "note %s\n", text);
}

static inline void warpcall_require(bool holds, const char *what) {
  if (holds) return;
  perror(what);
  exit(2);
}

static inline const char *warpcall_text(const char *variable) {
  const char *value = getenv(variable);
  if (value) return value;
  fprintf(stderr, "this is for `warpcall conformance --server-cmd` to start, which sets %s\n",
          variable);
  exit(2);
}

static inline uint64_t warpcall_number(const char *variable) {
  return strtoull(warpcall_text(variable), NULL, 10);
}

static inline void *warpcall_map(int descriptor, const char *variable, size_t *bytes) {
  *bytes = warpcall_number(variable);
  void *memory = mmap(NULL, *bytes ? *bytes : 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  warpcall_require(memory != MAP_FAILED, "cannot map the shared memory");
  return memory;
}

// States `claims` and exits, if that is what this process is for. Otherwise it moves to the case's
// folder and maps the memory.
static inline struct warpcall_case warpcall_begin(const char *claims) {
  const char *task = warpcall_text("WARPCALL_TASK");
  if (strcmp(task, "claims") == 0) {
    dprintf(WARPCALL_CHANNEL, "handover 1\n%s\n", claims);
    exit(0);
  }
  warpcall_require(chdir(warpcall_text("WARPCALL_FOLDER")) == 0, "cannot enter the case's folder");
  struct warpcall_case served;
  memset(&served, 0, sizeof served);
  served.is_ring = strcmp(task, "ring") == 0;
  served.memory = warpcall_map(WARPCALL_MEMORY, "WARPCALL_BYTES", &served.bytes);
  if (served.is_ring) {
    served.slots = (uint32_t)warpcall_number("WARPCALL_SLOTS");
    served.up = warpcall_map(WARPCALL_UP, "WARPCALL_UP_BYTES", &served.up_bytes);
    served.down = warpcall_map(WARPCALL_DOWN, "WARPCALL_DOWN_BYTES", &served.down_bytes);
  } else {
    served.release = (uint32_t)warpcall_number("WARPCALL_RELEASE");
    served.ports = (uint32_t)warpcall_number("WARPCALL_PORTS");
    served.lanes = (uint32_t)warpcall_number("WARPCALL_LANES");
  }
  return served;
}

// Lets the clients start.
static inline void warpcall_ready(void) {
  char folder[PATH_MAX];
  warpcall_require(getcwd(folder, sizeof folder) != NULL, "cannot name the working folder");
  dprintf(WARPCALL_CHANNEL, "ready %s\n", folder);
}

// Whether the clients have ended. Ask before a pass, so that the last one finds what they left.
static inline bool warpcall_should_stop(void) {
  // The clients may be threads that need this core.
  sched_yield();
  struct pollfd channel = {WARPCALL_CHANNEL, POLLIN, 0};
  return poll(&channel, 1, 0) > 0;
}

#endif
