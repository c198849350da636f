// LLVM 19's packaged server behind the hand-over. Only what that leaves to a loader is done here.
#include <llvmlibc_rpc_server.h>

#include "llvm.h"

// A file that adds handlers defines this, and registers them in it.
void warpcall_register_own(rpc_device_t device) __attribute__((weak));

enum { MALLOC = 10, FREE = 11, TEST_INCREMENT = 0x8001, TEST_INTERFACE, TEST_STREAM };
enum { LANES_MAX = 64 };

static void *shared_memory(uint64_t bytes, void *context) {
  const struct warpcall_case *served = context;
  return bytes <= served->bytes ? served->memory : NULL;
}

static void keep_mapped(void *memory, void *context) { (void)memory, (void)context; }

static void *on_the_heap(uint64_t bytes, void *context) {
  (void)context;
  return malloc(bytes ? bytes : 1);
}

static void allocate(rpc_buffer_t *slot, void *context) {
  (void)context;
  slot->data[0] = warpcall_allocate(slot->data[0]);
}

static void release(rpc_buffer_t *slot, void *context) {
  (void)context;
  warpcall_release(slot->data[0]);
}

static void add_one(rpc_buffer_t *slot, void *context) {
  (void)context;
  slot->data[0]++;
}

static void remember(rpc_buffer_t *slot, void *word) { *(uint64_t *)word = slot->data[0]; }

static void count_on(rpc_buffer_t *slot, void *word) { slot->data[0] = ++*(uint64_t *)word; }

static void serve_malloc(rpc_port_t port, void *context) {
  rpc_recv_and_send(port, allocate, context);
}

static void serve_free(rpc_port_t port, void *context) { rpc_recv(port, release, context); }

static void serve_increment(rpc_port_t port, void *context) {
  rpc_recv_and_send(port, add_one, context);
}

static void serve_interface(rpc_port_t port, void *context) {
  (void)context;
  uint64_t client_ends = 0, count = 0;
  rpc_recv(port, remember, &client_ends);
  // Who sends each of the nine numbers.
  for (const char *sender = client_ends ? "CSCSCCSSC" : "CSCSCCSSS"; *sender; sender++) {
    if (*sender == 'C') rpc_recv(port, remember, &count);
    else rpc_send(port, count_on, &count);
  }
}

static void serve_stream(rpc_port_t port, void *context) {
  void *streams[LANES_MAX] = {0};
  uint64_t lengths[LANES_MAX] = {0};
  rpc_recv_n(port, streams, lengths, on_the_heap, context);
  rpc_send_n(port, (const void *const *)streams, lengths);
  for (int lane = 0; lane < LANES_MAX; lane++) free(streams[lane]);
}

// LLVM's loaders end the program at any status but success, and so does this.
static void check(rpc_status_t status) {
  if (status == RPC_STATUS_SUCCESS) return;
  warpcall_note("LLVM's server returned the status %#x", (unsigned)status);
  exit(1);
}

int main(void) {
  struct warpcall_case served = warpcall_begin_llvm(19, "");
  rpc_device_t device;
  check(rpc_server_init(&device, served.ports, served.lanes, shared_memory, &served));
  check(rpc_register_callback(device, MALLOC, serve_malloc, NULL));
  check(rpc_register_callback(device, FREE, serve_free, NULL));
  check(rpc_register_callback(device, TEST_INCREMENT, serve_increment, NULL));
  check(rpc_register_callback(device, TEST_INTERFACE, serve_interface, NULL));
  check(rpc_register_callback(device, TEST_STREAM, serve_stream, NULL));
  if (warpcall_register_own) warpcall_register_own(device);

  warpcall_ready();
  for (bool is_last = false; !is_last;) {
    is_last = warpcall_should_stop();
    check(rpc_handle_server(device));
  }
  check(rpc_server_shutdown(device, keep_mapped, NULL));
  return 0;
}
