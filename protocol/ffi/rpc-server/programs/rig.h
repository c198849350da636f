/* What the scenarios share. Each judges itself, by the C standard, glibc or the interface's rules. */
#pragma once
#define _GNU_SOURCE
#include <llvmlibc_rpc_opcodes.h>
#include <llvmlibc_rpc_server.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"

#define CHECK(claim) ((claim) ? (void)0 : fail(__FILE__, __LINE__, #claim))
#define EACH_LANE(lane, mask) \
  for (int lane = 0; lane < 64; lane++) \
    if ((mask) >> lane & 1)

enum { PORTS = 5, OWN_OPCODE = 0x8004, OTHER_OPCODE = 0x8005 };
enum { STDIN_TAG = 1, STDOUT_TAG = 2, STDERR_TAG = 3 };

/* The width from the command line, all of its lanes, and a server of PORTS ports that has it. */
extern uint32_t lanes;
extern uint64_t all_lanes;
extern rpc_device_t device;

void fail(const char *file, int line, const char *claim);
uint64_t mix(uint64_t seed);
/* At least one lane: all, one, or any. */
uint64_t draw_mask(uint64_t seed);
void *zeroed(uint64_t size, void *data);
void *no_memory(uint64_t size, void *data);
void release(void *memory, void *data);
rpc_device_t new_device(uint64_t ports);
size_t bytes_allocated(void);
int file_holds(const char *path, const char *text);

/* Runs `client` on a thread of its own, and serves it on this one. */
void serve(void (*client)(void));
/* Runs `body` in a process whose standard output is the file "out". Returns its wait status. */
int in_child(void (*body)(void));

/* Calls by lane 0. `post` does not wait for the server. */
struct port *open_alone(uint16_t opcode);
void post(rpc_device_t to, uint16_t opcode, uint64_t word);
void send_words(struct port *port, uint64_t first, uint64_t second);
void send_bytes(struct port *port, const void *bytes, uint64_t size);
/* Receives a packet, closes the port, and returns the first word. */
uint64_t finish(struct port *port);
uint64_t device_open(const char *path, const char *mode);
uint64_t device_write(uint16_t opcode, uint64_t handle, const char *text);
uint64_t device_ask(uint16_t opcode, uint64_t handle);
void expect_device_line(uint64_t handle, const char *line);

/* Callbacks. The first adds 1 to each lane's word, and the second counts its calls in an int. */
void increment(rpc_port_t port, void *data);
void count_call(rpc_port_t port, void *calls);
void ignore_slot(rpc_buffer_t *slot, void *data);
void expect_increment(uint64_t value);

/* What LLVM's server and warpcall's both do. */
void set_up(void), passes(void), callbacks(void), threads(void), files(void), formats(void),
    process(void);
/* What LLVM's gets wrong. */
void too_many_ports(void), open_file_leak(void), dirty_memory(void), late_callback(void);
/* What would crash LLVM's. */
void misuse(void);
