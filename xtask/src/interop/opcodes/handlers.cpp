// The handlers of opcodes.txt, on LLVM's server. The environment's BUG names a defect to plant.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <set>
#include <string>

#include "llvm.h"

const char warpcall_own_opcodes[] = "DOUBLE ECHO ADD COUNT_DOWN NEW_BLOCK FREE_BLOCK";

enum Opcode { DOUBLE = 0x9000, ECHO, ADD, COUNT_DOWN, NEW_BLOCK, FREE_BLOCK };
constexpr int LANES_MAX = 64;

// Gets a lane's eight words, and its rank among the call's lanes.
using EachLane = std::function<void(uint64_t *, int)>;

struct Streams {
  void *bytes[LANES_MAX] = {};
  uint64_t lengths[LANES_MAX] = {};
};

static void *allocate(uint64_t bytes, void * = nullptr) { return malloc(bytes ? bytes : 1); }

#if __has_include(<llvmlibc_rpc_server.h>)
#include <llvmlibc_rpc_server.h>

struct Port {
  rpc_port_t port;

  void each(decltype(rpc_send) *transfer, const EachLane &each) {
    int rank = 0;
    std::function<void(uint64_t *)> visit = [&](uint64_t *words) { each(words, rank++); };
    auto call = [](rpc_buffer_t *slot, void *it) { (*static_cast<decltype(visit) *>(it))(slot->data); };
    transfer(port, call, &visit);
  }
  void recv(const EachLane &lane) { each(rpc_recv, lane); }
  void send(const EachLane &lane) { each(rpc_send, lane); }
  void recv(Streams &all) { rpc_recv_n(port, all.bytes, all.lengths, allocate, nullptr); }
  void send(Streams &all) { rpc_send_n(port, all.bytes, all.lengths); }
};
#else
#include <shared/rpc.h>

struct Port {
  rpc::Server::Port &port;

  void recv(const EachLane &lane) {
    int rank = 0;
    port.recv([&](rpc::Buffer *slot, uint32_t) { lane(slot->data, rank++); });
  }
  void send(const EachLane &lane) {
    int rank = 0;
    port.send([&](rpc::Buffer *slot, uint32_t) { lane(slot->data, rank++); });
  }
  void recv(Streams &all) {
    port.recv_n(all.bytes, all.lengths, [](uint64_t bytes) { return allocate(bytes); });
  }
  void send(Streams &all) { port.send_n(all.bytes, all.lengths); }
};
#endif

static bool planted(const char *bug) { return getenv("BUG") && strcmp(getenv("BUG"), bug) == 0; }

static void serve_double(Port port) {
  uint64_t x[LANES_MAX];
  port.recv([&](uint64_t *words, int rank) { x[rank] = words[0]; });
  port.send([&](uint64_t *words, int rank) {
    if (planted("crash") && x[rank] == UINT64_MAX) abort();
    while (planted("hang") && x[rank] == 3) pause();
    words[0] = planted("wrong_value") ? int32_t(2 * x[rank]) : 2 * x[rank];
    words[1] = planted("broken_role") && x[rank] == 0;
    if (planted("idle_slot") && rank == 0) words[8 + 7] = 0x1D1E;
  });
  if (planted("message_too_many")) port.send([](uint64_t *, int) {});
}

static void serve_echo(Port port) {
  Streams all;
  port.recv(all);
  uint64_t counts[LANES_MAX], active = 0;
  for (int lane = 0; lane < LANES_MAX; lane++) {
    if (all.bytes[lane]) counts[active++] = all.lengths[lane];
    if (planted("packet_boundary") && all.lengths[lane] == 57) all.lengths[lane]--;
  }
  port.send(all);
  if (!planted("message_too_few")) {
    port.send([&](uint64_t *words, int rank) { words[0] = counts[rank]; });
  }
  for (void *bytes : all.bytes) free(bytes);
}

static void serve_add(Port port) {
  uint64_t sums[LANES_MAX], has_b = 0;
  port.recv([&](uint64_t *words, int rank) { sums[rank] = words[0], has_b |= words[1]; });
  if (has_b || planted("wrong_branch")) {
    port.recv([&](uint64_t *words, int rank) { sums[rank] += words[0]; });
  }
  port.send([&](uint64_t *words, int rank) { words[0] = sums[rank]; });
}

static void serve_count_down(Port port) {
  port.recv([](uint64_t *, int) {});
  for (int left = planted("wrong_example") ? 3 : 2; left >= 0; left--) {
    port.send([&](uint64_t *words, int) { words[0] = left; });
  }
}

static std::set<uint64_t> blocks;

static void serve_new_block(Port port) {
  uint64_t sizes[LANES_MAX];
  port.recv([&](uint64_t *words, int rank) { sizes[rank] = words[0]; });
  port.send([&](uint64_t *words, int rank) {
    // It throws for a size that no string can have.
    if (planted("trusted_length") && int64_t(sizes[rank]) < 0) std::string(sizes[rank], ' ');
    words[0] = sizes[rank] <= 1 << 20 ? uintptr_t(allocate(sizes[rank])) : 0;
    if (words[0]) blocks.insert(words[0]);
  });
}

static void serve_free_block(Port port) {
  bool was_live[LANES_MAX];
  port.recv([&](uint64_t *words, int rank) {
    was_live[rank] = blocks.erase(words[0]);
    if (was_live[rank] || planted("trusted_address")) free(reinterpret_cast<void *>(words[0]));
  });
  port.send([&](uint64_t *words, int rank) { words[0] = was_live[rank] ? 0 : -1; });
}

static void (*const HANDLERS[])(Port) = {serve_double,     serve_echo,      serve_add,
                                         serve_count_down, serve_new_block, serve_free_block};

#if __has_include(<llvmlibc_rpc_server.h>)
extern "C" void warpcall_register_own(rpc_device_t device) {
  for (int opcode = DOUBLE; opcode <= FREE_BLOCK; opcode++) {
    auto serve = [](rpc_port_t port, void *index) { HANDLERS[uintptr_t(index)](Port{port}); };
    rpc_register_callback(device, opcode, serve, reinterpret_cast<void *>(opcode - DOUBLE));
  }
}
#else
bool warpcall_serve_own(rpc::Server::Port &port, uint32_t) {
  if (port.get_opcode() < DOUBLE || port.get_opcode() > FREE_BLOCK) return false;
  HANDLERS[port.get_opcode() - DOUBLE](Port{port});
  return true;
}
#endif
