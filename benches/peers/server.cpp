// LLVM's server of release WARPCALL_LLVM, as a library that the benchmarks load.
#include <stdint.h>
#include <stdlib.h>

// TEST_INCREMENT and TEST_STREAM, as release 19 numbers them.
constexpr uint16_t INCREMENT = 0x8001, ECHO = 0x8003;

static bool goes_on(const uint8_t *stop) { return !__atomic_load_n(stop, __ATOMIC_RELAXED); }

#if WARPCALL_LLVM == 19
#include <llvmlibc_rpc_server.h>

static void increment(rpc_port_t port, void *) {
  rpc_recv_and_send(port, [](rpc_buffer_t *slot, void *) { slot->data[0]++; }, nullptr);
}

static void echo(rpc_port_t port, void *) {
  void *streams[64] = {};
  uint64_t lengths[64] = {};
  rpc_recv_n(port, streams, lengths, [](uint64_t bytes, void *) { return malloc(bytes); }, nullptr);
  rpc_send_n(port, streams, lengths);
  for (void *stream : streams) free(stream);
}

// The loop of LLVM's loaders.
extern "C" void serve(void *region, uint32_t ports, uint32_t lanes, const uint8_t *stop) {
  rpc_device_t device;
  if (rpc_server_init(&device, ports, lanes, [](uint64_t, void *at) { return at; }, region)) abort();
  rpc_register_callback(device, INCREMENT, increment, nullptr);
  rpc_register_callback(device, ECHO, echo, nullptr);
  while (goes_on(stop)) {
    if (rpc_handle_server(device)) abort();
  }
  rpc_server_shutdown(device, [](void *, void *) {}, nullptr);
}

#else
#include <shared/rpc.h>

// It never sleeps, and goes on from the last port, which is the fastest way to drive it.
extern "C" void serve(void *region, uint32_t ports, uint32_t lanes, const uint8_t *stop) {
  rpc::Server server(ports, region);
  while (goes_on(stop)) {
    for (uint32_t next = 0; auto port = server.try_open(lanes, next);) {
      next = port->get_index() + 1;
      if (port->get_opcode() != INCREMENT) abort();
      port->recv_and_send([](rpc::Buffer *slot, uint32_t) { slot->data[0]++; });
#if WARPCALL_LLVM == 22
      port->close();
#endif
    }
  }
}
#endif
