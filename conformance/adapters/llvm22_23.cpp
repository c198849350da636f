// The header-only server of LLVM 22 or 23 behind the hand-over, as WARPCALL_LLVM says. Only what
// that leaves to a runtime is done here.
#include <shared/rpc.h>
#include <shared/rpc_opcodes.h>
#include <shared/rpc_server.h>

#include "llvm.h"

// A file that adds handlers defines this. It returns whether it has served the port's opcode.
bool warpcall_serve_own(rpc::Server::Port &port, uint32_t lanes) __attribute__((weak));

#if WARPCALL_LLVM == 22
using LIBC_NAMESPACE::shared::handle_libc_opcodes;
#elif WARPCALL_LLVM == 23
using rpc::handle_libc_opcodes;
#else
#error "compile with -DWARPCALL_LLVM=22 or -DWARPCALL_LLVM=23"
#endif

static void serve(rpc::Server::Port &port, uint32_t lanes) {
  const uint32_t opcode = port.get_opcode();
  if (warpcall_serve_own && warpcall_serve_own(port, lanes)) return;
  if (opcode == LIBC_MALLOC) {
    port.recv_and_send(
        [](rpc::Buffer *slot, uint32_t) { slot->data[0] = warpcall_allocate(slot->data[0]); });
  } else if (opcode == LIBC_FREE) {
    port.recv([](rpc::Buffer *slot, uint32_t) { warpcall_release(slot->data[0]); });
  } else if (handle_libc_opcodes(port, lanes) != rpc::RPC_SUCCESS) {
    // LLVM's offload runtime also complains, closes the port and goes on.
    warpcall_note("LLVM's server did not handle the opcode %#x", opcode);
  }
}

int main() {
  const warpcall_case served = warpcall_begin_llvm(WARPCALL_LLVM, "RENAME SYSTEM");
  rpc::Server server(served.ports, served.memory);

  warpcall_ready();
  for (bool is_last = false; !is_last;) {
    is_last = warpcall_should_stop();
    for (uint32_t next = 0; auto port = server.try_open(served.lanes, next);) {
      next = port->get_index() + 1;
      serve(*port, served.lanes);
#if WARPCALL_LLVM == 22
      port->close();
#endif
    }
  }
}
