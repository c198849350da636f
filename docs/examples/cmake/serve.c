// Starts LLVM's RPC server, and looks once for calls. A real loader would pin the memory.
#include <llvmlibc_rpc_server.h>
#include <stdio.h>
#include <stdlib.h>

static void *allocate(uint64_t size, void *data) {
  (void)data;
  return calloc(1, size);
}

static void release(void *memory, void *data) {
  (void)data;
  free(memory);
}

int main(void) {
  rpc_device_t device;
  if (rpc_server_init(&device, 16, 32, allocate, NULL) != RPC_STATUS_SUCCESS) return 1;
  if (rpc_handle_server(device) != RPC_STATUS_SUCCESS) return 1;
  puts("served");
  return rpc_server_shutdown(device, release, NULL) != RPC_STATUS_SUCCESS;
}
