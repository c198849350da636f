/* Making servers, and what one pass over the ports does. */
#include "rig.h"

struct ledger {
  int allocations, frees;
  uint64_t size;
  char *memory;
};

static void *allocate_noting(uint64_t size, void *data) {
  struct ledger *ledger = data;
  ledger->allocations++;
  return ledger->memory = calloc(1, ledger->size = size);
}

static void free_noting(void *memory, void *data) {
  struct ledger *ledger = data;
  CHECK(memory == ledger->memory);
  ledger->frees++;
  free(memory);
}

static void refusals(void) {
  struct ledger ledger = {0};
  rpc_device_t none = {0}, kept = {77};
  CHECK(rpc_server_init(NULL, 1, 7, allocate_noting, &ledger) == 0x1000);
  for (uint32_t width = 0; width < 130; width++)
    if (width != 1 && width != 32 && width != 64)
      CHECK(rpc_server_init(&kept, 1, width, allocate_noting, &ledger) == 0x1002);
  CHECK(rpc_server_init(&kept, 1, lanes, no_memory, NULL) == RPC_STATUS_ERROR);
  CHECK(kept.handle == 77 && ledger.allocations == 0);
  CHECK(rpc_handle_server(none) == RPC_STATUS_ERROR && !rpc_get_client_buffer(none));
  CHECK(rpc_register_callback(none, 1, increment, NULL) == RPC_STATUS_ERROR);
  CHECK(rpc_server_shutdown(none, free_noting, &ledger) == RPC_STATUS_ERROR && !ledger.frees);
}

static void life_of_a_server(uint64_t ports) {
  struct ledger ledger = {0};
  rpc_device_t own;
  int calls = 0;
  CHECK(rpc_server_init(&own, ports, lanes, allocate_noting, &ledger) == RPC_STATUS_SUCCESS);
  CHECK(ledger.allocations == 1 && ledger.size == ports * (24 + 64 * lanes));
  const uint64_t *client = rpc_get_client_buffer(own), base = (uintptr_t)ledger.memory;
  CHECK((uint32_t)client[0] == ports && client[1] == base && client[2] == base + 4 * ports);
  CHECK(client[3] == base + 8 * ports && client[4] == base + 24 * ports);
  for (int word = 5; word < 552 / 8; word++) CHECK(client[word] == 0);
  rpc_register_callback(own, OWN_OPCODE, count_call, &calls);
  post(own, OWN_OPCODE, 0);
  CHECK(rpc_handle_server(own) == RPC_STATUS_SUCCESS && calls == 1);
  post(own, OWN_OPCODE, 0);
  CHECK(rpc_server_shutdown(own, free_noting, &ledger) == RPC_STATUS_SUCCESS);
  CHECK(ledger.allocations == 1 && ledger.frees == 1 && calls == 1);
}

void set_up(void) {
  CHECK(sizeof(rpc_port_t) == 16 && sizeof(rpc_buffer_t) == 64 && rpc_get_client_size() == 552);
  CHECK(RPC_MAXIMUM_PORT_COUNT == 4096 && RPC_STATUS_CONTINUE == 1 && RPC_LAST == 0xFFFF);
  CHECK(!strcmp(rpc_client_symbol_name, "__llvm_libc_rpc_client"));
  refusals();
  int lowest_descriptor = dup(2);
  close(lowest_descriptor);
  life_of_a_server(1);
  life_of_a_server(RPC_MAXIMUM_PORT_COUNT);
  /* The allocator's own caches count as in use, so they are filled first. */
  for (int round = 0; round < 50; round++) life_of_a_server(3);
  size_t before = bytes_allocated();
  for (int round = 0; round < 1000; round++) life_of_a_server(3);
  CHECK(bytes_allocated() < before + 8 * 1000);
  CHECK(dup(2) == lowest_descriptor);
}

static char order[32];

static void note_word(rpc_buffer_t *slot, void *data) {
  (void)data;
  order[strlen(order)] = (char)slot->data[0];
}

static void note(rpc_port_t port, void *data) { rpc_recv(port, note_word, data); }

static void expect_pass(rpc_status_t status, const char *served) {
  memset(order, 0, sizeof order);
  CHECK(rpc_handle_server(device) == status && !strcmp(order, served));
}

/* The first lands on port 0, which the pass has left behind, and the second on port 2. */
static void note_and_post_two(rpc_port_t port, void *data) {
  note(port, data);
  post(device, OWN_OPCODE, 'x');
  post(device, OWN_OPCODE, 'y');
}

static void note_after_a_pass(rpc_port_t port, void *data) {
  CHECK(rpc_handle_server(device) == RPC_STATUS_SUCCESS);
  note(port, data);
}

static void replace_itself(rpc_port_t port, void *calls) {
  rpc_register_callback(device, OTHER_OPCODE, count_call, calls);
  note(port, NULL);
}

static void leave_at_once(rpc_port_t port, void *data) { (void)port, (void)data; }

static void post_pair(rpc_opcode_callback_ty first, void *data) {
  rpc_register_callback(device, OTHER_OPCODE, first, data);
  post(device, OTHER_OPCODE, 'a');
  post(device, OWN_OPCODE, 'b');
}

static void only_some_opcodes_are_built_in(void) {
  const uint16_t open[] = {RPC_MALLOC, RPC_FREE, 28, 29, 0x8000, 0x8001, 0x8002, 0x8003};
  for (size_t index = 0; index < sizeof open / sizeof *open; index++) {
    rpc_device_t own = new_device(2);
    int calls = 0;
    post(own, open[index], 0);
    CHECK(rpc_handle_server(own) == 0x1001);
    rpc_server_shutdown(own, release, NULL);
    own = new_device(2);
    rpc_register_callback(own, open[index], count_call, &calls);
    CHECK(rpc_register_callback(own, RPC_NOOP, count_call, &calls) == RPC_STATUS_SUCCESS);
    post(own, open[index], 0);
    post(own, RPC_NOOP, 0);
    expect_pass(RPC_STATUS_SUCCESS, "");
    CHECK(calls == 0 && rpc_handle_server(own) == RPC_STATUS_SUCCESS && calls == 1);
    rpc_server_shutdown(own, release, NULL);
  }
}

void passes(void) {
  int calls = 0;
  rpc_register_callback(device, OWN_OPCODE, count_call, &calls);
  rpc_register_callback(device, OWN_OPCODE, note, NULL);
  for (int port = 0; port < PORTS; port++) post(device, OWN_OPCODE, 'a' + port);
  expect_pass(RPC_STATUS_SUCCESS, "abcde");
  expect_pass(RPC_STATUS_SUCCESS, "");

  rpc_register_callback(device, OTHER_OPCODE, note_and_post_two, NULL);
  post(device, OWN_OPCODE, 'a');
  post(device, OTHER_OPCODE, 'b');
  expect_pass(RPC_STATUS_SUCCESS, "aby");
  expect_pass(RPC_STATUS_SUCCESS, "x");

  post_pair(note_after_a_pass, NULL);
  expect_pass(RPC_STATUS_SUCCESS, "ba");
  post_pair(leave_at_once, NULL);
  expect_pass(RPC_STATUS_SUCCESS, "b");
  post_pair(replace_itself, &calls);
  post(device, OTHER_OPCODE, 'c');
  expect_pass(RPC_STATUS_SUCCESS, "ab");
  CHECK(calls == 1);

  only_some_opcodes_are_built_in();
  post(device, OWN_OPCODE, 'a');
  post(device, 0x8007, 'b');
  post(device, OWN_OPCODE, 'c');
  expect_pass(RPC_STATUS_UNHANDLED_OPCODE, "a");
  expect_pass(RPC_STATUS_SUCCESS, "c");
}
