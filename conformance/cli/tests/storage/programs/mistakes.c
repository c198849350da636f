/* Each scene makes one mistake if the second argument is "wrong", and is correct otherwise. */
#include "helpers.h"

enum { BLOCK = 4096, SIZE = 4 * BLOCK };

static int is_wrong;
static CUfileHandle_t file;
static char *memory;
static size_t size = BLOCK;
static off_t zero;
static ssize_t result;

static void positional_events(void) {
    CUfileIOParams_t entries[4];
    for (int i = 0; i < 4; i++) entries[i] = read_entry(file, memory, BLOCK, i * BLOCK);
    CUfileBatchHandle_t batch = submitted(entries, 4);
    for (int i = 0; i < 4; i++) {
        CUfileIOEvents_t event = next_event(batch);
        size_t at = is_wrong ? (size_t)i * BLOCK : (size_t)event.cookie;
        CHECK(has_pattern(fetch(memory + at, BLOCK), BLOCK, at));
    }
}

static void short_read(void) {
    ssize_t done = 0, moved;
    do {
        CHECK((moved = cuFileRead(file, memory, SIZE - done, done, done)) > 0);
    } while ((done += moved) < SIZE && !is_wrong);
    CHECK(has_pattern(fetch(memory, SIZE), SIZE, 0));
}

static void short_entry(void) {
    size_t done = 0;
    do {
        CUfileIOParams_t entry = read_entry(file, memory, SIZE - done, done);
        done += next_event(submitted(&entry, 1)).ret;
    } while (done < SIZE && !is_wrong);
    CHECK(has_pattern(fetch(memory, SIZE), SIZE, 0));
}

/* The right bytes are there already, so only poison can show the mistake. */
static void early_look(void) {
    CUfileIOParams_t entry = read_entry(file, memory, BLOCK, 0);
    next_event(submitted(&entry, 1));
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    if (!is_wrong) next_event(batch);
    CHECK(has_pattern(fetch(memory, BLOCK), BLOCK, 0));
}

static void unwaited_stream(void) {
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    DONE(cuFileReadAsync(file, memory, &size, &zero, &zero, &result, stream));
    if (!is_wrong) OK(cudaStreamSynchronize(stream));
    CHECK(has_pattern(fetch(memory, BLOCK), BLOCK, 0));
}

static void free_in_flight(void) {
    CUfileIOParams_t entry = read_entry(file, memory, BLOCK, 0);
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    if (!is_wrong) next_event(batch);
    OK(cudaFree(memory));
    cuFileBatchIODestroy(batch);
}

static void free_on_the_host(void) {
    void *buffer = malloc(BLOCK);
    CUfileIOParams_t entry = read_entry(file, buffer, BLOCK, 0);
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    if (!is_wrong) next_event(batch);
    free(buffer);
    cuFileBatchIODestroy(batch);
}

/* cudaFree waits for every stream, and cudaFreeAsync only for its own. */
static void free_on_another_stream(void) {
    cudaStream_t reading, freeing;
    OK(cudaStreamCreate(&reading));
    OK(cudaStreamCreate(&freeing));
    DONE(cuFileReadAsync(file, memory, &size, &zero, &zero, &result, reading));
    OK(is_wrong ? cudaFreeAsync(memory, freeing) : cudaFree(memory));
    OK(cudaDeviceSynchronize());
    CHECK(result == BLOCK);
}

static void default_stream_race(void) {
    OK(cudaMemsetAsync(memory, 7, SIZE, 0));
    if (!is_wrong) OK(cudaStreamSynchronize(0));
    CHECK(cuFileWrite(file, memory, 512, 0, 0) == 512);
}

static void fill_after(CUfileOpcode_t opcode) {
    CUfileIOParams_t entry = read_entry(file, memory, BLOCK, 0);
    entry.opcode = opcode;
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    if (!is_wrong) next_event(batch);
    OK(cudaMemsetAsync(memory, 7, BLOCK, 0));
    if (is_wrong) next_event(batch);
    OK(cudaStreamSynchronize(0));
}

static void fill_over_a_read(void) {
    fill_after(CUFILE_READ);
}

static void fill_over_a_write(void) {
    fill_after(CUFILE_WRITE);
}

/* A host function that waits for nothing orders nothing. */
static void idle_function(void) {
    static sem_t unwatched;
    OK(sem_init(&unwatched, 0, 0) || cudaLaunchHostFunc(0, open_gate, &unwatched));
    default_stream_race();
}

static void gate_opened_early(void) {
    static sem_t gate;
    CUfileIOParams_t entry = read_entry(file, memory, BLOCK, 0);
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    OK(sem_init(&gate, 0, 0) || cudaLaunchHostFunc(0, wait_at_gate, &gate));
    if (!is_wrong) next_event(batch);
    OK(cudaMemsetAsync(memory, 7, BLOCK, 0));
    open_gate(&gate);
    OK(cudaStreamSynchronize(0));
}

/* It needs --errors. */
static void ignored_error(void) {
    for (int at = 0; at < SIZE; at += 512)
        while (cuFileRead(file, memory, 512, at, at) < 0 && !is_wrong) CHECK(errno == EIO);
    CHECK(has_pattern(fetch(memory, SIZE), SIZE, 0));
}

int main(int argc, char **argv) {
    static const Scene scenes[] = {
        {"positional_events", positional_events},
        {"short_read", short_read},
        {"short_entry", short_entry},
        {"early_look", early_look},
        {"unwaited_stream", unwaited_stream},
        {"free_in_flight", free_in_flight},
        {"free_on_the_host", free_on_the_host},
        {"free_on_another_stream", free_on_another_stream},
        {"default_stream_race", default_stream_race},
        {"fill_over_a_read", fill_over_a_read},
        {"fill_over_a_write", fill_over_a_write},
        {"idle_function", idle_function},
        {"gate_opened_early", gate_opened_early},
        {"ignored_error", ignored_error},
        {0}};
    is_wrong = argc > 2 && strcmp(argv[2], "wrong") == 0;
    file = registered_file("input", SIZE);
    memory = device_memory(SIZE, 0);
    return play(scenes, argc, argv);
}
