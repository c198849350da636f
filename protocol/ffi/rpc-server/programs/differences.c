/* Where warpcall departs from LLVM 19. Those that LLVM's server survives print what they saw. */
#include "rig.h"

void too_many_ports(void) {
  rpc_device_t own;
  rpc_status_t status = rpc_server_init(&own, RPC_MAXIMUM_PORT_COUNT + 1, lanes, zeroed, NULL);
  printf("4097 ports for 4096 lock bits: %s\n", status ? "refused" : "accepted");
  CHECK(status == RPC_STATUS_ERROR);
}

enum { OPENS = 100, PATH_BYTES = 200 };

static void open_missing_files(void) {
  char path[PATH_BYTES] = "";
  memset(path, 'x', sizeof path - 1);
  for (int round = 0; round < OPENS; round++) CHECK(!device_open(path, "r"));
}

void open_file_leak(void) {
  /* The allocator's own caches count as in use, so they are filled first. */
  serve(open_missing_files);
  long before = (long)bytes_allocated();
  serve(open_missing_files);
  long each = ((long)bytes_allocated() - before) / OPENS;
  printf("the path's copy is %s\n", each >= PATH_BYTES ? "leaked" : "freed");
  CHECK(each < 16);
}

static void *dirty(uint64_t size, void *data) {
  unsigned char *memory = zeroed(size, data);
  for (uint64_t at = 0; at < size; at++) memory[at] = (unsigned char)(1 + at);
  return memory;
}

static void call_increment(void) { expect_increment(1); }

void dirty_memory(void) {
  rpc_server_shutdown(device, release, NULL);
  CHECK(rpc_server_init(&device, PORTS, lanes, dirty, NULL) == RPC_STATUS_SUCCESS);
  rpc_status_t status = rpc_handle_server(device);
  printf("with no client, a pass finds %s\n", status ? "a call" : "nothing");
  CHECK(status == RPC_STATUS_SUCCESS);
  rpc_register_callback(device, OWN_OPCODE, increment, NULL);
  serve(call_increment);
}

void late_callback(void) {
  int calls = 0;
  post(device, OWN_OPCODE, 0);
  CHECK(rpc_handle_server(device) == RPC_STATUS_UNHANDLED_OPCODE);
  rpc_register_callback(device, OWN_OPCODE, count_call, &calls);
  CHECK(rpc_handle_server(device) == RPC_STATUS_SUCCESS);
  printf("the call that came before its callback is %s\n", calls ? "served" : "lost");
  CHECK(calls == 1);
  rpc_register_callback(device, OWN_OPCODE, NULL, NULL);
  post(device, OWN_OPCODE, 0);
  CHECK(rpc_handle_server(device) == RPC_STATUS_UNHANDLED_OPCODE);
}

static void *misaligned(uint64_t size, void *room) { return (void)size, (char *)room + 4; }

static void echo_without_memory(rpc_port_t port, void *data) {
  void *bytes[64] = {data};
  uint64_t sizes[64];
  rpc_recv_n(port, bytes, sizes, no_memory, NULL);
  CHECK(!bytes[0] && sizes[0] == 300);
  rpc_send_n(port, (const void *const *)bytes, sizes);
}

static void survivable_calls(void) {
  static const char LONG[300];
  struct port *port = open_alone(OTHER_OPCODE);
  void *echo;
  uint64_t size;
  send_bytes(port, LONG, sizeof LONG);
  recv_streams(port, &echo, &size);
  close_port(port);
  CHECK(size == 0);
  free(echo);

  CHECK(device_write(RPC_WRITE_TO_STREAM, 0, "x") == 0);
  CHECK(device_ask(RPC_CLOSE_FILE, 0) == (uint64_t)EOF && device_ask(RPC_FTELL, 0) == (uint64_t)-1);
  CHECK(device_write(RPC_WRITE_TO_STREAM, 0x7000 | STDOUT_TAG, "tagged\n") == 7);
  port = open_alone(RPC_REMOVE);
  send_bytes(port, "no NUL", 6);
  CHECK(finish(port) == (uint64_t)-1);
  port = open_alone(RPC_HOST_CALL);
  send_bytes(port, "", 0);
  send_words(port, 0, 0);
  CHECK(finish(port) == (uint64_t)-1);
}

static void read_a_line_with_a_nul(void) {
  FILE *file = fmemopen("a\0b\nc", 5, "r");
  struct port *port = open_alone(RPC_READ_FGETS);
  void *line;
  uint64_t size;
  send_words(port, 100, (uintptr_t)file);
  recv_streams(port, &line, &size);
  close_port(port);
  CHECK(size == 5 && !memcmp(line, "a\0b\n", 5) && !fclose(file));
  free(line);
}

static void receive_too_much(rpc_port_t port, void *calls) {
  void *bytes[64];
  uint64_t sizes[64];
  rpc_recv_n(port, bytes, sizes, zeroed, NULL);
  CHECK(!bytes[0] && !sizes[0]);
  count_call(port, calls);
}

/* Each costs its port and one failed pass. */
static void broken_calls(void) {
  int calls = 0;
  struct port *port = open_port(device, lanes, RPC_NOOP, 0);
  send_words(port, 0, 0);
  close_port(port);
  CHECK(rpc_handle_server(device) == RPC_STATUS_ERROR);
  post(device, RPC_WRITE_TO_STDOUT, ~0ull);
  CHECK(rpc_handle_server(device) == RPC_STATUS_ERROR);
  rpc_register_callback(device, OTHER_OPCODE, receive_too_much, &calls);
  post(device, OTHER_OPCODE, ~0ull);
  CHECK(rpc_handle_server(device) == RPC_STATUS_ERROR && calls == 1);
  uint32_t *client_mailboxes = ((uint32_t *const *)rpc_get_client_buffer(device))[2];
  client_mailboxes[PORTS - 1] = 2;
  CHECK(rpc_handle_server(device) == RPC_STATUS_ERROR);
  CHECK(rpc_handle_server(device) == RPC_STATUS_SUCCESS);
}

static int is_over;

static void *register_often(void *data) {
  for (; !__atomic_load_n(&is_over, __ATOMIC_RELAXED); sched_yield())
    for (uint16_t opcode = OWN_OPCODE; opcode < OWN_OPCODE + 100; opcode++)
      rpc_register_callback(device, opcode, increment, data);
  return NULL;
}

static void call_while_registering(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, register_often, NULL));
  for (uint64_t value = 0; value < 50; value++) expect_increment(value);
  __atomic_store_n(&is_over, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);
}

void misuse(void) {
  static uint64_t room[1024];
  rpc_device_t own;
  CHECK(rpc_server_init(&own, 0, lanes, zeroed, NULL) == RPC_STATUS_ERROR);
  CHECK(rpc_server_init(&own, (1ull << 32) + 1, lanes, zeroed, NULL) == RPC_STATUS_ERROR);
  CHECK(rpc_server_init(&own, 1, lanes, NULL, NULL) == RPC_STATUS_ERROR);
  CHECK(rpc_server_init(&own, 1, lanes, misaligned, room) == RPC_STATUS_ERROR);
  rpc_register_callback(device, OWN_OPCODE, increment, NULL);
  rpc_register_callback(device, OTHER_OPCODE, echo_without_memory, room);
  serve(survivable_calls);
  serve(read_a_line_with_a_nul);
  broken_calls();
  serve(call_while_registering);
}
