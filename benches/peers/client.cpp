// The `increments` kernel of src/kernels.cu, on LLVM's client of release WARPCALL_LLVM.
#if WARPCALL_LLVM == 19
#include "src/__support/RPC/rpc.h"
using namespace LIBC_NAMESPACE;
#define ON_SLOT(slot) [&](rpc::Buffer *slot)
#else
#include "shared/rpc.h"
#define ON_SLOT(slot) [&](rpc::Buffer *slot, uint32_t)
#endif

extern "C" [[gnu::visibility("protected"), clang::nvptx_kernel]] void
increments(rpc::Client *client, uint64_t *values, uint32_t rounds) {
  const uint32_t thread =
      __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
  uint64_t value = thread;
  for (uint32_t round = 0; round < rounds; round++) {
    rpc::Client::Port port = client->open<0x8001>();
    port.send_and_recv(ON_SLOT(slot) { slot->data[0] = value; },
                       ON_SLOT(slot) { value = slot->data[0]; });
#if WARPCALL_LLVM < 23
    port.close();
#endif
  }
  values[thread] = value;
}
