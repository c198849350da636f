// The headers in C++, and an exception that passes from a callback to its program.
#include <llvmlibc_rpc_opcodes.h>

#include <cstdio>
#include <cstdlib>

#include "client.h"

static_assert(RPC_MAXIMUM_PORT_COUNT == 4096 && sizeof(rpc_opcode_t) == 4, "constants");

int main() {
  constexpr auto OPCODE = static_cast<rpc_opcode_t>(0x8000);
  rpc_device_t device;
  rpc_server_init(&device, 2, 1, [](uint64_t size, void *) { return calloc(1, size); }, nullptr);
  auto throw_word = [](rpc_port_t port, void *) {
    rpc_recv(port, [](rpc_buffer_t *slot, void *) { throw int(slot->data[0]); }, nullptr);
  };
  rpc_register_callback(device, OPCODE, throw_word, nullptr);
  for (rpc_buffer_t packet = {{1}}; packet.data[0] <= 2; packet.data[0]++) {
    port *port = open_port(device, 1, OPCODE, 1);
    send_packets(port, &packet);
    close_port(port);
  }
  for (int pass = 0; pass < 3; pass++) {
    try {
      printf("status %d\n", rpc_handle_server(device));
    } catch (int word) {
      printf("caught %d\n", word);
    }
  }
  return rpc_server_shutdown(device, [](void *memory, void *) { free(memory); }, nullptr);
}
