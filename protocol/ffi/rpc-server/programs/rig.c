/* Usage: program SCENARIO LANES, in an empty folder. */
#include "rig.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>

uint32_t lanes;
uint64_t all_lanes;
rpc_device_t device;

static const struct {
  const char *name;
  void (*run)(void);
} SCENARIOS[] = {
    {"set-up", set_up},
    {"passes", passes},
    {"callbacks", callbacks},
    {"threads", threads},
    {"files", files},
    {"formats", formats},
    {"process", process},
    {"too-many-ports", too_many_ports},
    {"open-file-leak", open_file_leak},
    {"dirty-memory", dirty_memory},
    {"late-callback", late_callback},
    {"misuse", misuse},
};

enum { SECONDS_MAX = 120 };

int main(int count, char **arguments) {
  CHECK(count == 3);
  alarm(SECONDS_MAX);
  lanes = (uint32_t)atoi(arguments[2]);
  all_lanes = ~0ull >> (64 - lanes);
  device = new_device(PORTS);
  for (size_t index = 0; index < sizeof SCENARIOS / sizeof *SCENARIOS; index++) {
    if (strcmp(SCENARIOS[index].name, arguments[1])) continue;
    SCENARIOS[index].run();
    CHECK(rpc_server_shutdown(device, release, NULL) == RPC_STATUS_SUCCESS);
    puts("passed");
    return 0;
  }
  CHECK(!"the scenario exists");
}

void fail(const char *file, int line, const char *claim) {
  fflush(stdout);
  fprintf(stderr, "%s:%d: it is not so that %s\n", file, line, claim);
  _exit(1);
}

uint64_t mix(uint64_t seed) {
  for (int round = 0; round < 3; round++) seed = (seed ^ seed >> 29) * 0x9E3779B97F4A7C15 + 1;
  return seed >> 32 | seed << 32;
}

uint64_t draw_mask(uint64_t seed) {
  uint64_t one = 1ull << mix(seed) % lanes;
  return seed % 3 == 0 ? all_lanes : seed % 3 == 1 ? one : (mix(~seed) & all_lanes) | one;
}

void *zeroed(uint64_t size, void *data) { return (void)data, calloc(1, size + 1); }

void *no_memory(uint64_t size, void *data) { return (void)size, (void)data, NULL; }

void release(void *memory, void *data) { (void)data, free(memory); }

rpc_device_t new_device(uint64_t ports) {
  rpc_device_t made;
  CHECK(rpc_server_init(&made, ports, lanes, zeroed, NULL) == RPC_STATUS_SUCCESS);
  return made;
}

size_t bytes_allocated(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

int file_holds(const char *path, const char *text) {
  static char held[1 << 16];
  FILE *file = fopen(path, "r");
  CHECK(file);
  held[fread(held, 1, sizeof held - 1, file)] = 0;
  fclose(file);
  if (strcmp(held, text)) fprintf(stderr, "%s holds \"%s\"\n", path, held);
  return !strcmp(held, text);
}

static void (*running_client)(void);

static void *run_client(void *has_ended) {
  running_client();
  __atomic_store_n((int *)has_ended, 1, __ATOMIC_RELEASE);
  return NULL;
}

void serve(void (*client)(void)) {
  pthread_t thread;
  int has_ended = 0, is_last_pass;
  running_client = client;
  CHECK(!pthread_create(&thread, NULL, run_client, &has_ended));
  do {
    sched_yield();
    is_last_pass = __atomic_load_n(&has_ended, __ATOMIC_ACQUIRE);
    CHECK(rpc_handle_server(device) == RPC_STATUS_SUCCESS);
  } while (!is_last_pass);
  pthread_join(thread, NULL);
}

int in_child(void (*body)(void)) {
  int status;
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    alarm(SECONDS_MAX);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    CHECK(freopen("out", "w", stdout));
    body();
    exit(0);
  }
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}
