/* client.h from the layout in docs/ports.md, with one thread acting for all the lanes. */
#include "rig.h"

struct header {
  uint64_t mask;
  uint16_t opcode;
};

struct client {
  uint32_t ports;
  uint32_t *inbox, *outbox;
  struct header *headers;
  rpc_buffer_t *slots;
  uint32_t locks[128];
};

struct port {
  struct client *client;
  uint32_t index;
  uint64_t mask;
  rpc_buffer_t *slots;
  int has_received;
};

static int owns(const struct port *port) {
  return __atomic_load_n(&port->client->inbox[port->index], __ATOMIC_ACQUIRE) ==
         port->client->outbox[port->index];
}

static void await_turn(struct port *port) {
  while (!owns(port)) sched_yield();
}

static void flip(struct port *port) {
  __atomic_fetch_xor(&port->client->outbox[port->index], 1, __ATOMIC_RELEASE);
  port->has_received = 0;
}

static void unlock(struct port *port) {
  uint32_t *word = &port->client->locks[port->index / 32];
  __atomic_fetch_and(word, ~(1u << port->index % 32), __ATOMIC_RELEASE);
}

struct port *open_port(rpc_device_t device, uint32_t width, uint16_t opcode, uint64_t mask) {
  struct port *port = calloc(1, sizeof *port);
  struct client *client = port->client = (struct client *)rpc_get_client_buffer(device);
  for (;; port->index = (port->index + 1) % client->ports, sched_yield()) {
    uint32_t bit = 1u << port->index % 32;
    if (__atomic_fetch_or(&client->locks[port->index / 32], bit, __ATOMIC_ACQUIRE) & bit) continue;
    if (owns(port)) break;
    unlock(port);
  }
  client->headers[port->index].mask = port->mask = mask;
  client->headers[port->index].opcode = opcode;
  port->slots = client->slots + port->index * width;
  return port;
}

void send_packets(struct port *port, const rpc_buffer_t *packets) {
  await_turn(port);
  EACH_LANE(lane, port->mask) port->slots[lane] = packets[lane];
  flip(port);
}

void recv_packets(struct port *port, rpc_buffer_t *packets) {
  if (port->has_received) flip(port);
  await_turn(port);
  EACH_LANE(lane, port->mask) packets[lane] = port->slots[lane];
  port->has_received = 1;
}

/* A stream on the wire is its length and its bytes, cut into packets. */
static uint64_t longest_on_wire(uint64_t mask, const uint64_t *sizes) {
  uint64_t longest = 0;
  EACH_LANE(lane, mask) if (sizes[lane] > longest) longest = sizes[lane];
  return 8 + longest;
}

void send_streams(struct port *port, void *const *bytes, uint64_t *sizes) {
  rpc_buffer_t packets[64] = {0};
  for (uint64_t start = 0; start < longest_on_wire(port->mask, sizes); start += 64) {
    EACH_LANE(lane, port->mask) {
      if (start == 0) packets[lane].data[0] = sizes[lane];
      for (uint64_t at = start ? start : 8; at < start + 64 && at < 8 + sizes[lane]; at++)
        ((char *)packets[lane].data)[at - start] = ((char *)bytes[lane])[at - 8];
    }
    send_packets(port, packets);
  }
}

void recv_streams(struct port *port, void **bytes, uint64_t *sizes) {
  rpc_buffer_t packets[64];
  for (uint64_t start = 0; !start || start < longest_on_wire(port->mask, sizes); start += 64) {
    recv_packets(port, packets);
    EACH_LANE(lane, port->mask) {
      if (start == 0) bytes[lane] = malloc(1 + (sizes[lane] = packets[lane].data[0]));
      for (uint64_t at = start ? start : 8; at < start + 64 && at < 8 + sizes[lane]; at++)
        ((char *)bytes[lane])[at - 8] = ((char *)packets[lane].data)[at - start];
    }
  }
}

void close_port(struct port *port) {
  unlock(port);
  free(port);
}
