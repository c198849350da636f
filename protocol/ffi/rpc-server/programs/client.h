/* A client on the CPU. own_client.c plays any lanes, and llvm_client.cpp is LLVM's, with one.
 * Arrays are indexed by lane. */
#pragma once
#include <llvmlibc_rpc_server.h>

#ifdef __cplusplus
extern "C" {
#endif

struct port;

/* Opens the lowest port that is free. */
struct port *open_port(rpc_device_t device, uint32_t lanes, uint16_t opcode, uint64_t mask);
void send_packets(struct port *port, const rpc_buffer_t *packets);
void recv_packets(struct port *port, rpc_buffer_t *packets);
void send_streams(struct port *port, void *const *bytes, uint64_t *sizes);
/* The caller frees the bytes. */
void recv_streams(struct port *port, void **bytes, uint64_t *sizes);
void close_port(struct port *port);

#ifdef __cplusplus
}
#endif
