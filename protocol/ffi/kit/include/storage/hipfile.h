/* hipFile 0.2's interface, as warpcall's libcufile provides it. The calls are cuFile's under other
 * names, share its driver and its handles, and behave as cufile.h says. */
#ifndef WARPCALL_HIPFILE_H
#define WARPCALL_HIPFILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <time.h>

#if __has_include(<hip/hip_runtime_api.h>)
#include <hip/hip_runtime_api.h>
#else /* Host buffers need no toolkit. */
typedef enum hipError_t { hipSuccess = 0, hipErrorUnknown = 999 } hipError_t;
typedef struct ihipStream_t *hipStream_t;
#endif

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define HIPFILE_API __attribute__((visibility("default")))
#define HIPFILE_VERSION_MAJOR 0
#define HIPFILE_VERSION_MINOR 2
#define HIPFILE_VERSION_PATCH 0

typedef off_t hoff_t;

/* ---- Errors ---- */

#define HIPFILE_BASE_ERR 5000

typedef enum hipFileOpError {
    hipFileSuccess = 0,
    hipFileDriverNotInitialized = 5001,
    hipFileDriverInvalidProps = 5002,
    hipFileDriverUnsupportedLimit = 5003,
    hipFileDriverVersionMismatch = 5004,
    hipFileDriverVersionReadError = 5005,
    hipFileDriverClosing = 5006,
    hipFilePlatformNotSupported = 5007,
    hipFileIONotSupported = 5008,
    hipFileDeviceNotSupported = 5009,
    hipFileDriverError = 5010,
    hipFileHipDriverError = 5011,
    hipFileHipPointerInvalid = 5012,
    hipFileHipMemoryTypeInvalid = 5013,
    hipFileHipPointerRangeError = 5014,
    hipFileHipContextMismatch = 5015,
    hipFileInvalidMappingSize = 5016,
    hipFileInvalidMappingRange = 5017,
    hipFileInvalidFileType = 5018,
    hipFileInvalidFileOpenFlag = 5019,
    hipFileDIONotSet = 5020,
    hipFileInvalidValue = 5022,
    hipFileMemoryAlreadyRegistered = 5023,
    hipFileMemoryNotRegistered = 5024,
    hipFilePermissionDenied = 5025,
    hipFileDriverAlreadyOpen = 5026,
    hipFileHandleNotRegistered = 5027,
    hipFileHandleAlreadyRegistered = 5028,
    hipFileDeviceNotFound = 5029,
    hipFileInternalError = 5030,
    hipFileGetNewFDFailed = 5031,
    hipFileDriverSetupError = 5033,
    hipFileIODisabled = 5034,
    hipFileBatchSubmitFailed = 5035,
    hipFileGPUMemoryPinningFailed = 5036,
    hipFileBatchFull = 5037,
    hipFileAsyncNotSupported = 5038,
    hipFileIOMaxError = 5039
} hipFileOpError_t;

typedef struct hipFileError {
    hipFileOpError_t err;
    hipError_t hip_drv_err; /* Set only with hipFileHipDriverError. */
} hipFileError_t;

const char *hipFileGetOpErrorString(hipFileOpError_t code);

/* These two take a code of either sign. */
#define IS_HIPFILE_ERR(code) (abs((int)(code)) > HIPFILE_BASE_ERR)
#define HIPFILE_ERRSTR(code) hipFileGetOpErrorString((hipFileOpError_t)abs((int)(code)))
#define IS_HIP_DRV_ERR(result) ((result).err == hipFileHipDriverError)
#define HIP_DRV_ERR(result) ((result).hip_drv_err)

/* ---- The driver. The three enumerations are bit positions, and sizes are in KiB. ---- */

typedef enum hipFileDriverStatusFlags {
    hipFileLustreSupported = 0,
    hipFileWekaFSSupported = 1,
    hipFileNFSSupported = 2,
    hipFileGPFSSupported = 3,
    hipFileNVMeSupported = 4,
    hipFileNVMeoFSupported = 5,
    hipFileSCSISupported = 6,
    hipFileScaleFluxCSDSupported = 7,
    hipFileNVMeshSupported = 8,
    hipFileBeeGFSSupported = 9,
    hipFileNVMeP2PSupported = 11,
    hipFileScatefsSupported = 12
} hipFileDriverStatusFlags_t;

typedef enum hipFileDriverControlFlags {
    hipFileUsePollMode,
    hipFileAllowCompatMode
} hipFileDriverControlFlags_t;

typedef enum hipFileFeatureFlags {
    hipFileDynRoutingSupported,
    hipFileBatchIOSupported,
    hipFileStreamsSupported,
    hipFileParallelIOSupported
} hipFileFeatureFlags_t;

typedef struct hipFileDriverProps {
    struct {
        unsigned major_version, minor_version;
        uint64_t poll_thresh_size, max_direct_io_size;
        unsigned driver_status_flags, driver_control_flags;
    } nvfs;
    unsigned feature_flags;
    uint64_t max_device_cache_size, per_buffer_cache_size, max_device_pinned_mem_size;
    unsigned max_batch_io_count, max_batch_io_timeout_msecs;
} hipFileDriverProps_t;

typedef enum hipFileSizeTConfigParameter_t {
    hipFileParamProfileStats,
    hipFileParamExecutionMaxIOQueueDepth,
    hipFileParamExecutionMaxIOThreads,
    hipFileParamExecutionMinIOThresholdSizeKB,
    hipFileParamExecutionMaxRequestParallelism,
    hipFileParamPropertiesMaxDirectIOSizeKB,
    hipFileParamPropertiesMaxDeviceCacheSizeKB,
    hipFileParamPropertiesPerBufferCacheSizeKB,
    hipFileParamPropertiesMaxDevicePinnedMemSizeKB,
    hipFileParamPropertiesIOBatchsize,
    hipFileParamPollthresholdSizeKB,
    hipFileParamPropertiesBatchIOTimeoutMs
} hipFileSizeTConfigParameter_t;

typedef enum hipFileBoolConfigParameter_t {
    hipFileParamPropertiesUsePollMode,
    hipFileParamPropertiesAllowCompatMode,
    hipFileParamForceCompatMode,
    hipFileParamFsMiscApiCheckAggressive,
    hipFileParamExecutionParallelIO,
    hipFileParamProfileNvtx,
    hipFileParamPropertiesAllowSystemMemory,
    hipFileParamUsePcip2pdma,
    hipFileParamPreferIOUring,
    hipFileParamForceOdirectMode,
    hipFileParamSkipTopologyDetection,
    hipFileParamStreamMemopsBypass
} hipFileBoolConfigParameter_t;

typedef enum hipFileStringConfigParameter_t {
    hipFileParamLoggingLevel,
    hipFileParamEnvLogfilePath,
    hipFileParamLogDir
} hipFileStringConfigParameter_t;

hipFileError_t hipFileDriverOpen(void);
hipFileError_t hipFileDriverClose(void);
int64_t hipFileUseCount(void);
/* Any of the three may be null. */
hipFileError_t hipFileGetVersion(unsigned *major, unsigned *minor, unsigned *patch);

hipFileError_t hipFileDriverGetProperties(hipFileDriverProps_t *properties);
hipFileError_t hipFileGetParameterSizeT(hipFileSizeTConfigParameter_t name, size_t *value);
hipFileError_t hipFileGetParameterBool(hipFileBoolConfigParameter_t name, bool *value);
hipFileError_t hipFileGetParameterString(hipFileStringConfigParameter_t name, char *text, int room);

hipFileError_t hipFileDriverSetPollMode(bool polls, size_t threshold_kib);
hipFileError_t hipFileDriverSetMaxDirectIOSize(size_t kib);
hipFileError_t hipFileDriverSetMaxCacheSize(size_t kib);
hipFileError_t hipFileDriverSetMaxPinnedMemSize(size_t kib);
hipFileError_t hipFileSetParameterSizeT(hipFileSizeTConfigParameter_t name, size_t value);
hipFileError_t hipFileSetParameterBool(hipFileBoolConfigParameter_t name, bool value);
hipFileError_t hipFileSetParameterString(hipFileStringConfigParameter_t name, const char *text);

/* ---- Registration. Only descriptors are supported, so nothing uses the RDMA types. ---- */

#define HIPFILE_RDMA_REGISTER 1
#define HIPFILE_RDMA_RELAXED_ORDERING 2

typedef struct hipFileRDMAInfo {
    int version, desc_len;
    const char *desc_str;
} hipFileRDMAInfo_t;

typedef struct hipFileFSOps {
    const char *(*fs_type)(void *);
    int (*getRDMADeviceList)(void *, struct sockaddr **);
    int (*getRDMADevicePriority)(void *, char *, size_t, hoff_t, struct sockaddr *);
    ssize_t (*read)(void *, char *, size_t, hoff_t, hipFileRDMAInfo_t *);
    ssize_t (*write)(void *, const char *, size_t, hoff_t, hipFileRDMAInfo_t *);
} hipFileFSOps_t;

typedef enum hipFileFileHandleType {
    hipFileHandleTypeOpaqueFD = 1,
    hipFileHandleTypeOpaqueWin32,
    hipFileHandleTypeUserspaceFS
} hipFileFileHandleType_t;

typedef struct hipFileDescr {
    hipFileFileHandleType_t type;
    union {
        int fd;
        void *hFile;
    } handle;
    const hipFileFSOps_t *fs_ops;
} hipFileDescr_t;

typedef void *hipFileHandle_t;

hipFileError_t hipFileHandleRegister(hipFileHandle_t *file, hipFileDescr_t *description);
void hipFileHandleDeregister(hipFileHandle_t file);
hipFileError_t hipFileBufRegister(const void *base, size_t length, int flags);
hipFileError_t hipFileBufDeregister(const void *base);

/* ---- Blocking transfers ---- */

ssize_t hipFileRead(hipFileHandle_t file, void *base, size_t size, hoff_t file_offset,
                    hoff_t buffer_offset);
ssize_t hipFileWrite(hipFileHandle_t file, const void *base, size_t size, hoff_t file_offset,
                     hoff_t buffer_offset);

/* ---- Batches ---- */

typedef enum hipFileOpcode { hipFileBatchRead, hipFileBatchWrite } hipFileOpcode_t;
typedef enum hipFileBatchMode { hipFileBatch = 1 } hipFileBatchMode_t;

typedef enum hipFileStatus {
    hipFileWaiting = 1,
    hipFilePending = 2,
    hipFileInvalid = 4,
    hipFileCanceled = 8,
    hipFileComplete = 16,
    hipFileTimeout = 32,
    hipFileFailed = 64
} hipFileStatus_t;

typedef struct hipFileIOParams {
    hipFileBatchMode_t mode;
    union {
        struct {
            void *devPtr_base;
            int64_t file_offset, devPtr_offset;
            size_t size;
        } batch;
    } u;
    hipFileHandle_t fh;
    hipFileOpcode_t opcode;
    void *cookie;
} hipFileIOParams_t;

typedef struct hipFileIOEvents {
    void *cookie;
    hipFileStatus_t status;
    size_t ret;
} hipFileIOEvents_t;

typedef void *hipFileBatchHandle_t;
struct timespec;

hipFileError_t hipFileBatchIOSetUp(hipFileBatchHandle_t *batch, unsigned capacity);
hipFileError_t hipFileBatchIOSubmit(hipFileBatchHandle_t batch, unsigned count,
                                    hipFileIOParams_t *entries, unsigned flags);
hipFileError_t hipFileBatchIOGetStatus(hipFileBatchHandle_t batch, unsigned at_least,
                                       unsigned *count, hipFileIOEvents_t *events,
                                       struct timespec *timeout);
hipFileError_t hipFileBatchIOCancel(hipFileBatchHandle_t batch);
void hipFileBatchIODestroy(hipFileBatchHandle_t batch);

/* ---- Stream-ordered transfers ---- */

#define HIPFILE_STREAM_FIXED_BUF_OFFSET 1
#define HIPFILE_STREAM_FIXED_FILE_OFFSET 2
#define HIPFILE_STREAM_FIXED_FILE_SIZE 4
#define HIPFILE_STREAM_PAGE_ALIGNED_INPUTS 8
#define HIPFILE_STREAM_FLAGS_MASK 15

hipFileError_t hipFileStreamRegister(hipStream_t stream, unsigned flags);
hipFileError_t hipFileStreamDeregister(hipStream_t stream);
hipFileError_t hipFileReadAsync(hipFileHandle_t file, void *base, size_t *size, hoff_t *file_offset,
                                hoff_t *buffer_offset, ssize_t *result, hipStream_t stream);
hipFileError_t hipFileWriteAsync(hipFileHandle_t file, void *base, size_t *size, hoff_t *file_offset,
                                 hoff_t *buffer_offset, ssize_t *result, hipStream_t stream);

/* ---- Statistics. Every call here answers hipFilePlatformNotSupported. ---- */

#define HIPFILE_MAX_GPUS 16
#define HIPFILE_GPU_UUID_LEN 16

typedef struct hipFileOpCounter {
    uint64_t ok, err;
} hipFileOpCounter_t;

typedef struct hipFileStatsLevel1 {
    hipFileOpCounter_t read_ops, write_ops, hdl_register_ops, hdl_deregister_ops, buf_register_ops,
        buf_deregister_ops;
    uint64_t read_bytes, write_bytes, read_bw_bytes_per_sec, write_bw_bytes_per_sec,
        read_lat_avg_us, write_lat_avg_us, read_ops_per_sec, write_ops_per_sec, read_lat_sum_us,
        write_lat_sum_us;
    hipFileOpCounter_t batch_submit_ops, batch_complete_ops, batch_setup_ops, batch_cancel_ops,
        batch_destroy_ops, batch_enqueued_ops, batch_posix_enqueued_ops, batch_processed_ops,
        batch_posix_processed_ops, batch_nvfs_submit_ops, batch_p2p_submit_ops,
        batch_aio_submit_ops, batch_iouring_submit_ops, batch_mixed_io_submit_ops,
        batch_total_submit_ops;
    uint64_t batch_read_bytes, batch_write_bytes, batch_read_bw_bytes, batch_write_bw_bytes,
        batch_submit_lat_avg_us, batch_completion_lat_avg_us, batch_submit_ops_per_sec,
        batch_complete_ops_per_sec, batch_submit_lat_sum_us, batch_completion_lat_sum_us,
        last_batch_read_bytes, last_batch_write_bytes;
} hipFileStatsLevel1_t;

typedef struct hipFileStatsLevel2 {
    hipFileStatsLevel1_t basic;
    uint64_t read_size_kb_hist[32], write_size_kb_hist[32];
} hipFileStatsLevel2_t;

typedef struct hipFilePerGpuStats {
    char uuid[HIPFILE_GPU_UUID_LEN];
    uint64_t read_bytes, read_bw_bytes_per_sec, read_utilization, read_duration_us, n_total_reads,
        n_p2p_reads, n_nvfs_reads, n_posix_reads, n_unaligned_reads, n_dr_reads, n_sparse_regions,
        n_inline_regions, n_reads_err;
    uint64_t write_bytes, write_bw_bytes_per_sec, write_utilization, write_duration_us,
        n_total_writes, n_p2p_writes, n_nvfs_writes, n_posix_writes, n_unaligned_writes,
        n_dr_writes, n_writes_err;
    uint64_t n_mmap, n_mmap_ok, n_mmap_err, n_mmap_free, reg_bytes;
} hipFilePerGpuStats_t;

typedef struct hipFileStatsLevel3 {
    hipFileStatsLevel2_t detailed;
    uint32_t num_gpus;
    hipFilePerGpuStats_t per_gpu_stats[HIPFILE_MAX_GPUS];
} hipFileStatsLevel3_t;

hipFileError_t hipFileGetStatsL1(hipFileStatsLevel1_t *statistics);
hipFileError_t hipFileGetStatsL2(hipFileStatsLevel2_t *statistics);
hipFileError_t hipFileGetStatsL3(hipFileStatsLevel3_t *statistics);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
