/* The C interface of LLVM 19's RPC server, as warpcall provides it. Link -lllvmlibc_rpc_server.
 *
 * Unlike warpcall's other servers, this one TRUSTS THE DEVICE, as LLVM's does:
 *   - Callbacks, and the built-in opcodes, block the thread that calls rpc_handle_server for as
 *     long as the client or a stream takes.
 *   - RPC_EXIT calls exit, and RPC_ABORT calls abort.
 *   - Files are not confined: the device can open and remove whatever the process can.
 *   - A stream's handle is a FILE * of this process, and RPC_HOST_CALL's function is a
 *     void (*)(void *). A device must name only streams that are open and functions that exist.
 */

/* LLVM's own guard, so that a program may reach both headers. */
#ifndef LLVM_LIBC_UTILS_GPU_SERVER_RPC_SERVER_H
#define LLVM_LIBC_UTILS_GPU_SERVER_RPC_SERVER_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How many ports a client has lock bits for. */
static const uint64_t RPC_MAXIMUM_PORT_COUNT __attribute__((__unused__)) = 4096;

/* The device's variable that points to its client object. */
static const char *const rpc_client_symbol_name __attribute__((__unused__)) =
    "__llvm_libc_rpc_client";

typedef enum {
  RPC_STATUS_SUCCESS = 0,
  RPC_STATUS_CONTINUE = 1, /* Never returned. */
  RPC_STATUS_ERROR = 0x1000,
  RPC_STATUS_UNHANDLED_OPCODE = 0x1001,
  RPC_STATUS_INVALID_LANE_SIZE = 0x1002
} rpc_status_t;

/* One server. A handle of 0 gets RPC_STATUS_ERROR, or a null pointer. */
typedef struct rpc_device_s {
  uintptr_t handle;
} rpc_device_t;

/* A call in progress. It lasts until its callback returns, and is for one thread at a time. */
typedef struct rpc_port_s {
  uint64_t handle;
  uint32_t lane_size;
} rpc_port_t;

/* One lane's slot in the shared memory. */
typedef struct rpc_buffer_s {
  uint64_t data[8];
} rpc_buffer_t;

/* Each of these gets back the `data` that it was passed with. */
typedef void *(*rpc_alloc_ty)(uint64_t size, void *data);
typedef void (*rpc_free_ty)(void *allocation, void *data);
typedef void (*rpc_opcode_callback_ty)(rpc_port_t port, void *data);
typedef void (*rpc_port_callback_ty)(rpc_buffer_t *slot, void *data);

/* ---- Servers ---- */

/* Makes a server with 1 to RPC_MAXIMUM_PORT_COUNT ports of 1, 32 or 64 lanes. `alloc` is called
 * once, for ports * (24 + 64 * lanes) bytes, which need not be zeroed. They must be aligned to 8
 * and lie at the same address for the device. */
rpc_status_t rpc_server_init(rpc_device_t *device, uint64_t ports, uint32_t lanes,
                             rpc_alloc_ty alloc, void *data);

/* The client object, to be copied to where rpc_client_symbol_name points before any kernel runs. */
const void *rpc_get_client_buffer(rpc_device_t device);
uint64_t rpc_get_client_size(void);

/* Has `callback` serve `opcode`, in place of any earlier one; null leaves it with none. Opcodes 0
 * to 27 stay built in, but for RPC_MALLOC and RPC_FREE. Any thread or callback may call this. */
rpc_status_t rpc_register_callback(rpc_device_t device, uint16_t opcode,
                                   rpc_opcode_callback_ty callback, void *data);

/* Looks at each port once, in ascending order, and sees each call that it finds through to its end.
 * Several threads may be in here at once, and each passes over the ports that the others hold.
 *
 * It stops with RPC_STATUS_UNHANDLED_OPCODE the first time that it meets a call with no callback.
 * That call waits until one is registered. It stops with RPC_STATUS_ERROR, and says why on standard
 * error, when a client breaks the protocol. That port is not served again. */
rpc_status_t rpc_handle_server(rpc_device_t device);

/* Frees the server, and gives its memory to `dealloc`. Calls that are waiting are not served, and
 * files stay open. No other call on this device may be under way. */
rpc_status_t rpc_server_shutdown(rpc_device_t device, rpc_free_ty dealloc, void *data);

/* ---- For callbacks. Each send here pairs with a receive of the client's, and the reverse. ---- */

/* These wait for the port, then call `callback` on each active lane's slot, lowest lane first. */
void rpc_recv(rpc_port_t port, rpc_port_callback_ty callback, void *data);
void rpc_send(rpc_port_t port, rpc_port_callback_ty callback, void *data);
void rpc_recv_and_send(rpc_port_t port, rpc_port_callback_ty callback, void *data);

/* Byte streams. The arrays are indexed by lane, and inactive lanes' entries are left alone.
 * `alloc` is called for each active lane, even for 0 bytes. If it returns null, that lane's bytes
 * are dropped. A null source sends an empty stream. */
void rpc_recv_n(rpc_port_t port, void **destinations, uint64_t *sizes, rpc_alloc_ty alloc,
                void *data);
void rpc_send_n(rpc_port_t port, const void *const *sources, uint64_t *sizes);

#ifdef __cplusplus
}
#endif

#endif
