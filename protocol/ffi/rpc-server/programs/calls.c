/* Small calls, and the callbacks that serve them. */
#include "rig.h"

struct port *open_alone(uint16_t opcode) { return open_port(device, lanes, opcode, 1); }

void post(rpc_device_t to, uint16_t opcode, uint64_t word) {
  struct port *port = open_port(to, lanes, opcode, 1);
  send_words(port, word, 0);
  close_port(port);
}

void send_words(struct port *port, uint64_t first, uint64_t second) {
  send_packets(port, &(rpc_buffer_t){{first, second}});
}

void send_bytes(struct port *port, const void *bytes, uint64_t size) {
  send_streams(port, (void *const *)&bytes, &size);
}

uint64_t finish(struct port *port) {
  rpc_buffer_t reply;
  recv_packets(port, &reply);
  close_port(port);
  return reply.data[0];
}

uint64_t device_open(const char *path, const char *mode) {
  struct port *port = open_alone(RPC_OPEN_FILE);
  rpc_buffer_t packet = {{0}};
  send_bytes(port, path, strlen(path) + 1);
  strcpy((char *)packet.data, mode);
  send_packets(port, &packet);
  return finish(port);
}

uint64_t device_write(uint16_t opcode, uint64_t handle, const char *text) {
  struct port *port = open_alone(opcode);
  if (opcode == RPC_WRITE_TO_STREAM) send_words(port, handle, 0);
  send_bytes(port, text, strlen(text));
  return finish(port);
}

uint64_t device_ask(uint16_t opcode, uint64_t handle) {
  struct port *port = open_alone(opcode);
  send_words(port, handle, 0);
  return finish(port);
}

void expect_device_line(uint64_t handle, const char *line) {
  struct port *port = open_alone(RPC_READ_FGETS);
  void *got;
  uint64_t size;
  send_words(port, 100, handle);
  recv_streams(port, &got, &size);
  close_port(port);
  CHECK(size == strlen(line) + 1 && !memcmp(got, line, size));
  free(got);
}

void ignore_slot(rpc_buffer_t *slot, void *data) { (void)slot, (void)data; }

static void add_one(rpc_buffer_t *slot, void *data) { (void)data, slot->data[0]++; }

void increment(rpc_port_t port, void *data) { rpc_recv_and_send(port, add_one, data); }

void count_call(rpc_port_t port, void *calls) {
  rpc_recv(port, ignore_slot, NULL);
  __atomic_fetch_add((int *)calls, 1, __ATOMIC_RELAXED);
}

void expect_increment(uint64_t value) { CHECK(device_ask(OWN_OPCODE, value) == value + 1); }
