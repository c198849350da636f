// client.h on LLVM 19's own client, which has one lane on a CPU. It uses the client object in place.
#include "client.h"

#include <cstdlib>

#include "src/__support/RPC/rpc.h"

namespace rpc = LIBC_NAMESPACE::rpc;

struct port {
  rpc::Client::Port own;
};

// LLVM takes the opcode as a template argument.
template <uint16_t first, uint16_t last> static port *open_among(rpc::Client &client, int opcode) {
  if (opcode == first) return new port{client.open<first>()};
  if constexpr (first < last) return open_among<first + 1, last>(client, opcode);
  std::abort();
}

port *open_port(rpc_device_t device, uint32_t lanes, uint16_t opcode, uint64_t mask) {
  if (lanes != 1 || mask != 1 || rpc_get_client_size() != sizeof(rpc::Client)) std::abort();
  auto &client = *static_cast<rpc::Client *>(const_cast<void *>(rpc_get_client_buffer(device)));
  if (opcode < 0x8000) return open_among<0, 29>(client, opcode);
  return open_among<0x8000, 0x8007>(client, opcode);
}

void send_packets(port *port, const rpc_buffer_t *packets) {
  port->own.send([&](rpc::Buffer *slot) { __builtin_memcpy(slot, packets, sizeof *slot); });
}

void recv_packets(port *port, rpc_buffer_t *packets) {
  port->own.recv([&](rpc::Buffer *slot) { __builtin_memcpy(packets, slot, sizeof *slot); });
}

void send_streams(port *port, void *const *bytes, uint64_t *sizes) {
  port->own.send_n(bytes, sizes);
}

void recv_streams(port *port, void **bytes, uint64_t *sizes) {
  port->own.recv_n(bytes, sizes, [](uint64_t size) { return std::malloc(size + 1); });
}

void close_port(port *port) {
  port->own.close();
  delete port;
}
