/* Each bad argument gets its code, and changes nothing. */
#include "helpers.h"

#define REFUSED(call, code) CHECK((call).err == CU_FILE_##code)

enum { BLOCK = 4096, OLD = 0x11 };

static CUfileHandle_t file;
static char *memory;
static long long scratch[16];
static void *const misaligned = (char *)scratch + 1;

static void null_and_misaligned(void *bad) {
    CUfileDescr_t description = {CU_FILE_HANDLE_TYPE_OPAQUE_FD, {open_direct("input")}, NULL};
    CUfileIOParams_t entry = read_entry(file, memory, 1, 0);
    CUfileIOEvents_t event;
    CUfileHandle_t handle;
    CUfileBatchHandle_t batch;
    unsigned count = 1;
    size_t size = 1;
    off_t zero = 0;
    ssize_t result = 0;
    REFUSED(cuFileGetVersion(bad), INVALID_VALUE);
    REFUSED(cuFileDriverGetProperties(bad), INVALID_VALUE);
    REFUSED(cuFileHandleRegister(bad, &description), INVALID_VALUE);
    REFUSED(cuFileHandleRegister(&handle, bad), INVALID_VALUE);
    REFUSED(cuFileBatchIOSetUp(bad, 1), INVALID_VALUE);
    DONE(cuFileBatchIOSetUp(&batch, 1));
    REFUSED(cuFileBatchIOSubmit(batch, 1, bad, 0), INVALID_VALUE);
    REFUSED(cuFileBatchIOSubmit(bad, 1, &entry, 0), INVALID_VALUE);
    REFUSED(cuFileBatchIOGetStatus(batch, 0, bad, &event, NULL), INVALID_VALUE);
    REFUSED(cuFileBatchIOGetStatus(batch, 0, &count, bad, NULL), INVALID_VALUE);
    REFUSED(cuFileBatchIOGetStatus(batch, 0, &count, &event, misaligned), INVALID_VALUE);
    REFUSED(cuFileReadAsync(file, memory, bad, &zero, &zero, &result, 0), INVALID_VALUE);
    REFUSED(cuFileReadAsync(file, memory, &size, bad, &zero, &result, 0), INVALID_VALUE);
    REFUSED(cuFileReadAsync(file, memory, &size, &zero, bad, &result, 0), INVALID_VALUE);
    REFUSED(cuFileReadAsync(file, memory, &size, &zero, &zero, bad, 0), INVALID_VALUE);
    CHECK(cuFileRead(bad, memory, 1, 0, 0) == -CU_FILE_HANDLE_NOT_REGISTERED);
    CHECK(cuFileReadv(file, bad, 1, 0, 0) == -CU_FILE_INVALID_VALUE && errno == CU_FILE_INVALID_VALUE);
    CHECK(cudaMalloc(bad, 1) == cudaErrorInvalidValue && cudaStreamCreate(bad) == cudaErrorInvalidValue);
    CHECK(count == 1 && result == 0 && is_all((void *)scratch, sizeof scratch, 0));
    /* The refused registrations have left the descriptor free. */
    DONE(cuFileHandleRegister(&handle, &description));
}

static void stale(void) {
    CUfileHandle_t gone = registered_file("other", BLOCK);
    CUfileIOParams_t entry = read_entry(gone, memory, 1, 0);
    CUfileBatchHandle_t batch;
    cudaStream_t stream;
    char *freed = device_memory(BLOCK, 0);
    cuFileHandleDeregister(gone);
    cuFileHandleDeregister(gone);
    CHECK(cuFileRead(gone, memory, 1, 0, 0) == -CU_FILE_HANDLE_NOT_REGISTERED);
    DONE(cuFileBatchIOSetUp(&batch, 1));
    REFUSED(cuFileBatchIOSubmit(batch, 1, &entry, 0), HANDLE_NOT_REGISTERED);
    cuFileBatchIODestroy(batch);
    cuFileBatchIODestroy(batch);
    REFUSED(cuFileBatchIOCancel(batch), INVALID_VALUE);
    OK(cudaFree(freed));
    CHECK(cudaFree(freed) == cudaErrorInvalidValue && cudaMemset(freed, 0, 1) == cudaErrorInvalidValue);
    CHECK(cuFileRead(file, freed, 1, 0, 0) == -CU_FILE_CUDA_POINTER_INVALID);
    REFUSED(cuFileBufDeregister(freed), MEMORY_NOT_REGISTERED);
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamDestroy(stream));
    CHECK(cudaStreamSynchronize(stream) == cudaErrorInvalidResourceHandle);
    REFUSED(cuFileStreamRegister(stream, 0), CUDA_DRIVER_ERROR);
}

static void too_much(void) {
    static unsigned char host[2 * BLOCK];
    CUfileIOParams_t entries[2] = {read_entry(file, memory, 1, 0), read_entry(file, memory, 1, BLOCK)};
    CUfileBatchHandle_t batch;
    cudaStream_t stream;
    size_t size = sizeof host;
    off_t zero = 0;
    ssize_t result = 0;
    REFUSED(cuFileBufRegister(NULL, 1, 0), INVALID_VALUE);
    REFUSED(cuFileBufRegister(memory, BLOCK + 1, 0), CUDA_POINTER_RANGE_ERROR);
    DONE(cuFileBufRegister(memory, BLOCK, 0));
    CHECK(cuFileRead(file, memory, BLOCK, 0, 1) == -CU_FILE_INVALID_MAPPING_RANGE);
    DONE(cuFileBatchIOSetUp(&batch, 1));
    REFUSED(cuFileBatchIOSubmit(batch, 2, entries, 0), BATCH_FULL);
    REFUSED(cuFileBatchIOSubmit(batch, 1, entries + 1, 0), INVALID_MAPPING_RANGE);
    CHECK(cudaMemcpy(memory, host, BLOCK + 1, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
    /* What lies beyond a registration must not even be poisoned. */
    OK(cudaStreamCreate(&stream));
    DONE(cuFileBufRegister(host, BLOCK, 0));
    DONE(cuFileReadAsync(file, host, &size, &zero, &zero, &result, stream));
    CHECK(is_all(host + BLOCK, BLOCK, 0));
    OK(cudaStreamSynchronize(stream));
    CHECK(result == -CU_FILE_INVALID_MAPPING_RANGE && is_all(host, sizeof host, 0));
}

int main(void) {
    file = registered_file("input", 2 * BLOCK);
    memory = device_memory(BLOCK, OLD);
    null_and_misaligned(NULL);
    null_and_misaligned(misaligned);
    stale();
    too_much();
    CHECK(is_all(fetch(memory, BLOCK), BLOCK, OLD) && cuFileUseCount() == 1);
    return 0;
}
