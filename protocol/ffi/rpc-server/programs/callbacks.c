/* Callbacks that use their port in orders drawn from seeds, with any lanes, and on many threads. */
#include "rig.h"

enum operation { RECV, RECV_AND_SEND, RECV_N, SEND, SEND_N, OPERATIONS };
enum { CALLS = 60, UNTOUCHED = 12345 };

/* Both ends work a call out from its seed. */
struct course {
  uint64_t seed, mask, lanes_left;
  int step;
};

static int steps(const struct course *course) { return 1 + (int)(mix(course->seed + 1) % 6); }

static uint64_t drawn(const struct course *course, int lane, uint64_t what) {
  return mix(mix(course->seed << 16 | (uint64_t)(course->step << 8 | lane)) + what);
}

static enum operation operation(const struct course *course) {
  return drawn(course, 0, 0) % (course->step ? OPERATIONS : SEND);
}

static rpc_buffer_t packet(const struct course *course, int lane) {
  rpc_buffer_t made;
  for (int word = 0; word < 8; word++) made.data[word] = drawn(course, lane, 1 + word);
  return made;
}

static uint64_t stream_size(const struct course *course, int lane) {
  static const uint64_t SIZES[] = {0, 1, 55, 56, 57, 120, 121, 200};
  return SIZES[drawn(course, lane, 9) % 8];
}

static void make_streams(const struct course *course, void **bytes, uint64_t *sizes) {
  EACH_LANE(lane, course->mask) {
    bytes[lane] = malloc(1 + (sizes[lane] = stream_size(course, lane)));
    for (uint64_t at = 0; at < sizes[lane]; at++)
      ((char *)bytes[lane])[at] = (char)drawn(course, lane, 10 + at);
  }
}

static void check_streams(const struct course *course, void **bytes, const uint64_t *sizes) {
  EACH_LANE(lane, course->mask) {
    CHECK(sizes[lane] == stream_size(course, lane));
    for (uint64_t at = 0; at < sizes[lane]; at++)
      CHECK(((char *)bytes[lane])[at] == (char)drawn(course, lane, 10 + at));
  }
}

static int next_lane(struct course *course) {
  CHECK(course->lanes_left);
  int lane = __builtin_ctzll(course->lanes_left);
  course->lanes_left &= course->lanes_left - 1;
  return lane;
}

static void check_slot(rpc_buffer_t *slot, void *course) {
  rpc_buffer_t expected = packet(course, next_lane(course));
  CHECK(!memcmp(slot, &expected, sizeof expected));
}

static void check_and_edit_slot(rpc_buffer_t *slot, void *course) {
  check_slot(slot, course);
  slot->data[3]++;
}

static void fill_slot(rpc_buffer_t *slot, void *course) { *slot = packet(course, next_lane(course)); }

static void *allocate_for_lane(uint64_t size, void *course) {
  CHECK(size == stream_size(course, next_lane(course)));
  return malloc(size + 1);
}

static void server_step(rpc_port_t port, struct course *course) {
  void *bytes[64];
  uint64_t sizes[64];
  for (int lane = 0; lane < 64; lane++) bytes[lane] = (void *)UNTOUCHED, sizes[lane] = UNTOUCHED;
  course->lanes_left = course->mask;
  switch (operation(course)) {
  case RECV: rpc_recv(port, check_slot, course); return;
  case RECV_AND_SEND: rpc_recv_and_send(port, check_and_edit_slot, course); return;
  case SEND: rpc_send(port, fill_slot, course); return;
  case RECV_N: rpc_recv_n(port, bytes, sizes, allocate_for_lane, course); break;
  default:
    make_streams(course, bytes, sizes);
    rpc_send_n(port, (const void *const *)bytes, sizes);
    course->lanes_left = 0;
  }
  check_streams(course, bytes, sizes);
  EACH_LANE(lane, ~course->mask) CHECK(bytes[lane] == (void *)UNTOUCHED && sizes[lane] == UNTOUCHED);
  EACH_LANE(lane, course->mask) free(bytes[lane]);
}

static void client_step(struct port *port, const struct course *course) {
  rpc_buffer_t expected[64], got[64];
  void *bytes[64];
  uint64_t sizes[64];
  enum operation of_server = operation(course);
  if (of_server == RECV_N || of_server == SEND_N) {
    if (of_server == RECV_N) make_streams(course, bytes, sizes), send_streams(port, bytes, sizes);
    if (of_server == SEND_N) recv_streams(port, bytes, sizes), check_streams(course, bytes, sizes);
    EACH_LANE(lane, course->mask) free(bytes[lane]);
    return;
  }
  EACH_LANE(lane, course->mask) expected[lane] = packet(course, lane);
  if (of_server != SEND) send_packets(port, expected);
  if (of_server == RECV) return;
  recv_packets(port, got);
  EACH_LANE(lane, course->mask) {
    expected[lane].data[3] += of_server == RECV_AND_SEND;
    CHECK(!memcmp(&got[lane], &expected[lane], sizeof *got));
  }
}

static void follow_course(rpc_port_t port, void *calls) {
  uint64_t seed = (*(uint64_t *)calls)++;
  struct course course = {seed, draw_mask(seed), 0, 0};
  CHECK(port.lane_size == lanes);
  for (; course.step < steps(&course); course.step++) {
    server_step(port, &course);
    CHECK(!course.lanes_left);
  }
}

static void make_drawn_calls(void) {
  for (uint64_t seed = 0; seed < CALLS; seed++) {
    struct course course = {seed, draw_mask(seed), 0, 0};
    struct port *port = open_port(device, lanes, OWN_OPCODE, course.mask);
    for (; course.step < steps(&course); course.step++) client_step(port, &course);
    close_port(port);
  }
}

static void keep_slot(rpc_buffer_t *slot, void *kept) { *(rpc_buffer_t **)kept = slot; }

/* A slot is the shared memory itself, so it may be written between the receive and the send. */
static void double_in_place(rpc_port_t port, void *data) {
  rpc_buffer_t *slot;
  rpc_recv(port, keep_slot, &slot);
  slot->data[0] *= 2;
  rpc_send(port, ignore_slot, data);
}

static void ask_for_double(void) { CHECK(device_ask(OTHER_OPCODE, 21) == 42); }

void callbacks(void) {
  uint64_t calls = 0;
  /* With one port, calls arrive in the order of their seeds. */
  rpc_server_shutdown(device, release, NULL);
  device = new_device(1);
  rpc_register_callback(device, OWN_OPCODE, follow_course, &calls);
  rpc_register_callback(device, OTHER_OPCODE, double_in_place, NULL);
  serve(make_drawn_calls);
  serve(ask_for_double);
  CHECK(calls == CALLS);
}

static int arrivals, is_over;

/* It ends only once another thread is in it too. */
static void meet(rpc_port_t port, void *data) {
  (void)data;
  count_call(port, &arrivals);
  while (__atomic_load_n(&arrivals, __ATOMIC_RELAXED) < 2) sched_yield();
}

static void *serve_until_over(void *data) {
  for (; !__atomic_load_n(&is_over, __ATOMIC_RELAXED); sched_yield())
    CHECK(rpc_handle_server(device) == RPC_STATUS_SUCCESS);
  return data;
}

static void *call_often(void *first) {
  for (uint64_t round = 0; round < 40; round++) {
    expect_increment((uintptr_t)first + round);
    CHECK(device_write(RPC_WRITE_TO_STDOUT_NEWLINE, 0, "line") == 5);
  }
  return NULL;
}

/* The thread that made the server never serves it. */
void threads(void) {
  pthread_t servers[3], clients[3];
  rpc_register_callback(device, OWN_OPCODE, increment, NULL);
  rpc_register_callback(device, OTHER_OPCODE, meet, NULL);
  post(device, OTHER_OPCODE, 0);
  post(device, OTHER_OPCODE, 0);
  for (uintptr_t index = 0; index < 3; index++) {
    CHECK(!pthread_create(&servers[index], NULL, serve_until_over, NULL));
    CHECK(!pthread_create(&clients[index], NULL, call_often, (void *)(index << 20)));
  }
  for (int index = 0; index < 3; index++) pthread_join(clients[index], NULL);
  __atomic_store_n(&is_over, 1, __ATOMIC_RELAXED);
  for (int index = 0; index < 3; index++) pthread_join(servers[index], NULL);
  CHECK(arrivals == 2);
}
