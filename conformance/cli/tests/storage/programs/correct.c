/* Correct programs that a careless stand-in would accuse, corrupt or hang. */
#include "helpers.h"
#include <pthread.h>

enum { BLOCK = 4096, FILE_BYTES = 2 * BLOCK + 100, SIZE = 4 * BLOCK, OLD = 0x11 };

static CUfileHandle_t file;
static char *memory;
static cudaStream_t stream;
static size_t size = BLOCK;
static off_t zero, offset;
static ssize_t result;

/* Overlapping reads, of which some end early and some are withdrawn. */
static void undelivered_bytes(void) {
    CUfileIOParams_t entries[3];
    size_t delivered[3] = {0};
    for (int i = 0; i < 3; i++) entries[i] = read_entry(file, memory, SIZE - i * BLOCK, i * BLOCK);
    CUfileBatchHandle_t batch = submitted(entries, 3);
    for (int i = 0; i < 3; i++) {
        if (i == 1) DONE(cuFileBatchIOCancel(batch));
        CUfileIOEvents_t event = next_event(batch);
        CHECK(event.status == CUFILE_COMPLETE || (event.status == CUFILE_CANCELED && i > 0));
        delivered[(size_t)event.cookie / BLOCK] = (size_t)event.cookie + event.ret;
    }
    unsigned char *bytes = fetch(memory, SIZE);
    for (size_t at = 0; at < SIZE; at++) {
        int is_new = 0;
        for (size_t i = 0; i < 3; i++) is_new |= i * BLOCK <= at && at < delivered[i];
        CHECK(bytes[at] == (is_new ? pattern(at) : OLD));
    }
    OK(cudaFree(memory));
}

static void polling(void) {
    CUfileIOParams_t entries[2] = {read_entry(file, memory, BLOCK, 0), read_entry(file, memory, BLOCK, BLOCK)};
    CUfileIOEvents_t event;
    CUfileBatchHandle_t batch = submitted(entries, 2);
    struct timespec brief = {0, 1000};
    for (unsigned done = 0, count = 1; done < 2; done += count) {
        count = 1;
        DONE(cuFileBatchIOGetStatus(batch, done, &count, &event, done ? &brief : NULL));
    }
    OK(cudaMemsetAsync(memory + 2 * BLOCK, 5, BLOCK, stream));
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {}
    OK(cudaGetLastError());
    CHECK(has_pattern(fetch(memory, SIZE), 2 * BLOCK, 0) && fetch(memory, SIZE)[2 * BLOCK] == 5);
}

/* One buffer is filled, saved, read into and copied, on two streams, with one wait at the end. */
static void pipeline(void) {
    unsigned char *pinned, staged[BLOCK];
    cudaStream_t other;
    cudaEvent_t saved;
    OK(cudaMallocHost((void **)&pinned, 2 * BLOCK));
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    OK(cudaEventCreate(&saved));
    memset(staged, 9, BLOCK);
    OK(cudaMemcpyAsync(memory, staged, BLOCK, cudaMemcpyHostToDevice, 0));
    memset(staged, 0, BLOCK);
    OK(cudaMemcpyAsync(pinned, memory, BLOCK, cudaMemcpyDeviceToHost, stream));
    OK(cudaEventRecord(saved, stream));
    OK(cudaStreamWaitEvent(other, saved, 0));
    offset = 2 * BLOCK;
    DONE(cuFileReadAsync(file, memory, &size, &offset, &zero, &result, other));
    OK(cudaMemcpyAsync(pinned + BLOCK, memory, BLOCK, cudaMemcpyDefault, other));
    OK(cudaFreeAsync(memory, other));
    OK(cudaStreamSynchronize(other));
    CHECK(result == 100 && is_all(pinned, BLOCK, 9) && has_pattern(pinned + BLOCK, 100, offset));
    CHECK(is_all(pinned + BLOCK + 100, BLOCK - 100, 9));
}

/* These would take 20 seconds if there were no limit to the waits that expire. */
static void many_brief_waits(void) {
    CUfileIOParams_t entry = read_entry(file, memory, 1, 0);
    CUfileIOEvents_t event;
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    struct timespec brief = {0, 10000000};
    for (unsigned done = 0, count; done < 2000; done += count) {
        count = 1;
        DONE(cuFileBatchIOGetStatus(batch, 1, &count, &event, &brief));
        if (count) DONE(cuFileBatchIOSubmit(batch, 1, &entry, 0));
    }
}

static void stamp(void *bytes) {
    memset(bytes, 3, BLOCK);
}

/* Earlier work on the stream fills the pageable source of a copy. */
static void pageable_relay(void) {
    static unsigned char host[BLOCK];
    DONE(cuFileReadAsync(file, host, &size, &zero, &zero, &result, stream));
    OK(cudaMemcpyAsync(memory, host, BLOCK, cudaMemcpyHostToDevice, stream));
    OK(cudaLaunchHostFunc(stream, stamp, host));
    OK(cudaMemcpyAsync(memory + BLOCK, host, BLOCK, cudaMemcpyHostToDevice, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(has_pattern(fetch(memory, BLOCK), BLOCK, 0) && is_all(fetch(memory + BLOCK, BLOCK), BLOCK, 3));
}

static void *save(void *bytes) {
    CHECK(cuFileWrite(file, bytes, 512, 0, 0) == 512);
    return NULL;
}

static void save_on_a_thread(void *bytes) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, save, bytes) || pthread_join(thread, NULL));
}

static void function_waits_for_a_call(void) {
    OK(cudaMemsetAsync(memory, 1, BLOCK, stream) || cudaLaunchHostFunc(stream, save_on_a_thread, memory));
    OK(cudaMemsetAsync(memory, 2, BLOCK, stream) || cudaStreamSynchronize(stream));
    CHECK(cuFileRead(file, memory, 512, 0, 0) == 512 && is_all(fetch(memory, 512), 512, 1));
}

/* A host function holds back its own stream, and another through an event, until the transfers end. */
static void gated_work(void) {
    CUfileIOParams_t entry = read_entry(file, memory, BLOCK, 0);
    CUfileBatchHandle_t batch = submitted(&entry, 1);
    cudaStream_t other;
    cudaEvent_t passed;
    sem_t gate;
    OK(sem_init(&gate, 0, 0) || cudaStreamCreate(&other) || cudaEventCreate(&passed));
    OK(cudaLaunchHostFunc(stream, wait_at_gate, &gate) || cudaMemsetAsync(memory, 1, BLOCK, stream));
    OK(cudaEventRecord(passed, stream) || cudaStreamWaitEvent(other, passed, 0));
    OK(cudaMemsetAsync(memory, 2, BLOCK, other) || cudaFreeAsync(memory, other));
    next_event(batch);
    DONE(cuFileBatchIOSubmit(batch, 1, &entry, 0));
    next_event(batch);
    save(memory);
    CHECK(has_pattern(fetch(memory, BLOCK), BLOCK, 0));
    open_gate(&gate);
    OK(cudaDeviceSynchronize());
}

static void late_operands(void) {
    sem_t gate;
    OK(sem_init(&gate, 0, 0));
    OK(cudaLaunchHostFunc(stream, wait_at_gate, &gate));
    DONE(cuFileReadAsync(file, memory, &size, &zero, &offset, &result, stream));
    CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
    size = 10, offset = BLOCK;
    /* The read will not touch these after all. */
    CHECK(cuFileWrite(file, memory, 10, SIZE, 0) == 10 && is_all(fetch(memory, BLOCK), BLOCK, OLD));
    open_gate(&gate);
    OK(cudaStreamSynchronize(stream));
    CHECK(result == 10 && has_pattern(fetch(memory + BLOCK, 10), 10, 0));
}

static void unannounced_waits(void) {
    sem_t gate;
    DONE(cuFileReadAsync(file, memory, &size, &zero, &zero, &result, stream));
    while (__atomic_load_n(&result, __ATOMIC_ACQUIRE) == 0) usleep(100);
    CHECK(cuFileWrite(file, memory, 10, SIZE, 0) == 10 && has_pattern(fetch(memory, BLOCK), BLOCK, 0));
    OK(sem_init(&gate, 0, 0));
    OK(cudaLaunchHostFunc(stream, open_gate, &gate));
    wait_at_gate(&gate);
}

static void exit_in_flight(void) {
    CUfileIOParams_t entries[64];
    DONE(cuFileBufRegister(memory, SIZE, 0));
    DONE(cuFileStreamRegister(stream, 0));
    for (int i = 0; i < 64; i++) entries[i] = read_entry(file, memory, 64, i * 64);
    submitted(entries, 64);
    offset = BLOCK;
    DONE(cuFileReadAsync(file, memory, &size, &zero, &offset, &result, stream));
}

static void finish_up(void) {
    if (cudaStreamSynchronize(stream) || result != BLOCK || cuFileDriverClose().err) _exit(1);
}

static void wait_from_atexit(void) {
    OK(atexit(finish_up));
    exit_in_flight();
}

static int closes_at_exit;

static void close_from_destructor(void) {
    exit_in_flight();
    closes_at_exit = 1;
}

__attribute__((destructor)) static void clean_up(void) {
    if (!closes_at_exit) return;
    int failed = cuFileStreamDeregister(stream).err || cuFileDriverClose().err || cudaFree(memory);
    if (failed || cuFileUseCount() != 0) _exit(1);
}

int main(int argc, char **argv) {
    static const Scene scenes[] = {
        {"undelivered_bytes", undelivered_bytes},
        {"polling", polling},
        {"pipeline", pipeline},
        {"many_brief_waits", many_brief_waits},
        {"pageable_relay", pageable_relay},
        {"function_waits_for_a_call", function_waits_for_a_call},
        {"gated_work", gated_work},
        {"wait_from_atexit", wait_from_atexit},
        {"late_operands", late_operands},
        {"unannounced_waits", unannounced_waits},
        {"exit_in_flight", exit_in_flight},
        {"close_from_destructor", close_from_destructor},
        {0}};
    file = registered_file("input", FILE_BYTES);
    memory = device_memory(SIZE, OLD);
    OK(cudaStreamCreate(&stream));
    return play(scenes, argc, argv);
}
