/* The steps that most of the cuFile programs share. */
#include "check.h"
#include <cuda_runtime.h>
#include <cufile.h>
#include <semaphore.h>

static inline CUfileHandle_t registered_file(const char *path, size_t size) {
    CUfileHandle_t file;
    make_file(path, size);
    CUfileDescr_t description = {CU_FILE_HANDLE_TYPE_OPAQUE_FD, {open_direct(path)}, NULL};
    DONE(cuFileHandleRegister(&file, &description));
    return file;
}

static inline char *device_memory(size_t size, int byte) {
    void *memory;
    OK(cudaMalloc(&memory, size));
    OK(cudaMemset(memory, byte, size));
    return memory;
}

/* A copy that lasts until the next. It waits for no stream. */
static inline unsigned char *fetch(const void *memory, size_t size) {
    static unsigned char bytes[1 << 16];
    cudaStream_t stream;
    CHECK(size <= sizeof bytes);
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaMemcpyAsync(bytes, memory, size, cudaMemcpyDeviceToHost, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaStreamDestroy(stream));
    return bytes;
}

/* Its cookie is its offset in the file, and it goes to the same offset in memory. */
static inline CUfileIOParams_t read_entry(CUfileHandle_t file, void *base, size_t size, off_t at) {
    return (CUfileIOParams_t){CUFILE_BATCH, {{base, at, at, size}}, file, CUFILE_READ, (void *)at};
}

static inline CUfileBatchHandle_t submitted(CUfileIOParams_t *entries, unsigned count) {
    CUfileBatchHandle_t batch;
    DONE(cuFileBatchIOSetUp(&batch, count));
    DONE(cuFileBatchIOSubmit(batch, count, entries, 0));
    return batch;
}

static inline CUfileIOEvents_t next_event(CUfileBatchHandle_t batch) {
    CUfileIOEvents_t event;
    unsigned count = 1;
    DONE(cuFileBatchIOGetStatus(batch, 1, &count, &event, NULL));
    CHECK(count == 1);
    return event;
}

/* Host functions, on a semaphore. */
static inline void wait_at_gate(void *gate) {
    OK(sem_wait(gate));
}

static inline void open_gate(void *gate) {
    OK(sem_post(gate));
}

typedef struct {
    const char *name;
    void (*run)(void);
} Scene;

/* Runs the scene that the first argument names. The list ends with an empty one. */
static inline int play(const Scene *scene, int argc, char **argv) {
    CHECK(argc > 1);
    while (scene->name && strcmp(scene->name, argv[1]) != 0) scene++;
    CHECK(scene->name);
    scene->run();
    return 0;
}
