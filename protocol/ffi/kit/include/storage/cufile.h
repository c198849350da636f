/* cuFile 1.20's interface, as warpcall's libcufile provides it. Any thread may make any call. */
#ifndef WARPCALL_CUFILE_H
#define WARPCALL_CUFILE_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <time.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#else /* Host buffers need no toolkit. */
typedef enum cudaError_enum { CUDA_SUCCESS = 0, CUDA_ERROR_UNKNOWN = 999 } CUresult;
typedef struct CUstream_st *CUstream;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

#define CUFILEOP_BASE_ERR 5000

#define CUFILEOP_STATUS_ENTRIES \
    CUFILE_OP(0, CU_FILE_SUCCESS, no error) \
    CUFILE_OP(5001, CU_FILE_DRIVER_NOT_INITIALIZED, the driver is not open) \
    CUFILE_OP(5002, CU_FILE_DRIVER_INVALID_PROPS, the configuration is not valid) \
    CUFILE_OP(5003, CU_FILE_DRIVER_UNSUPPORTED_LIMIT, the setting is out of range) \
    CUFILE_OP(5004, CU_FILE_DRIVER_VERSION_MISMATCH, the kernel module is of another version) \
    CUFILE_OP(5005, CU_FILE_DRIVER_VERSION_READ_ERROR, the kernel module gave no version) \
    CUFILE_OP(5006, CU_FILE_DRIVER_CLOSING, the driver is closing or closed) \
    CUFILE_OP(5007, CU_FILE_PLATFORM_NOT_SUPPORTED, this library cannot do that here) \
    CUFILE_OP(5008, CU_FILE_IO_NOT_SUPPORTED, this kind of file cannot be used) \
    CUFILE_OP(5009, CU_FILE_DEVICE_NOT_SUPPORTED, this GPU cannot be used) \
    CUFILE_OP(5010, CU_FILE_NVFS_DRIVER_ERROR, a call to the kernel module failed) \
    CUFILE_OP(5011, CU_FILE_CUDA_DRIVER_ERROR, a call to CUDA failed) \
    CUFILE_OP(5012, CU_FILE_CUDA_POINTER_INVALID, there is no memory at that address) \
    CUFILE_OP(5013, CU_FILE_CUDA_MEMORY_TYPE_INVALID, this kind of memory cannot be used) \
    CUFILE_OP(5014, CU_FILE_CUDA_POINTER_RANGE_ERROR, the range leaves its allocation) \
    CUFILE_OP(5015, CU_FILE_CUDA_CONTEXT_MISMATCH, the memory belongs to another context) \
    CUFILE_OP(5016, CU_FILE_INVALID_MAPPING_SIZE, the buffer is too large to pin) \
    CUFILE_OP(5017, CU_FILE_INVALID_MAPPING_RANGE, the range leaves its registration) \
    CUFILE_OP(5018, CU_FILE_INVALID_FILE_TYPE, it is neither a regular file nor a device) \
    CUFILE_OP(5019, CU_FILE_INVALID_FILE_OPEN_FLAG, the file was opened with a refused flag) \
    CUFILE_OP(5020, CU_FILE_DIO_NOT_SET, the file needs O_DIRECT) \
    CUFILE_OP(5022, CU_FILE_INVALID_VALUE, an argument is not valid) \
    CUFILE_OP(5023, CU_FILE_MEMORY_ALREADY_REGISTERED, a buffer with this base is registered) \
    CUFILE_OP(5024, CU_FILE_MEMORY_NOT_REGISTERED, no buffer with this base is registered) \
    CUFILE_OP(5025, CU_FILE_PERMISSION_DENIED, access was refused) \
    CUFILE_OP(5026, CU_FILE_DRIVER_ALREADY_OPEN, the driver must be closed for this) \
    CUFILE_OP(5027, CU_FILE_HANDLE_NOT_REGISTERED, no file has this handle) \
    CUFILE_OP(5028, CU_FILE_HANDLE_ALREADY_REGISTERED, this descriptor has a handle already) \
    CUFILE_OP(5029, CU_FILE_DEVICE_NOT_FOUND, there is no such GPU) \
    CUFILE_OP(5030, CU_FILE_INTERNAL_ERROR, the library failed) \
    CUFILE_OP(5031, CU_FILE_GETNEWFD_FAILED, the file cannot be opened again) \
    CUFILE_OP(5033, CU_FILE_NVFS_SETUP_ERROR, the driver could not start) \
    CUFILE_OP(5034, CU_FILE_IO_DISABLED, the configuration excludes this file) \
    CUFILE_OP(5035, CU_FILE_BATCH_SUBMIT_FAILED, the entries could not be queued) \
    CUFILE_OP(5036, CU_FILE_GPU_MEMORY_PINNING_FAILED, no more memory can be pinned) \
    CUFILE_OP(5037, CU_FILE_BATCH_FULL, the batch has too few free slots) \
    CUFILE_OP(5038, CU_FILE_ASYNC_NOT_SUPPORTED, streams cannot be used here) \
    CUFILE_OP(5039, CU_FILE_INTERNAL_BATCH_SETUP_ERROR, no batch could be made this time) \
    CUFILE_OP(5040, CU_FILE_INTERNAL_BATCH_SUBMIT_ERROR, nothing could be queued this time) \
    CUFILE_OP(5041, CU_FILE_INTERNAL_BATCH_GETSTATUS_ERROR, no event could be had this time) \
    CUFILE_OP(5042, CU_FILE_INTERNAL_BATCH_CANCEL_ERROR, nothing could be withdrawn this time) \
    CUFILE_OP(5043, CU_FILE_NOMEM_ERROR, the library is out of memory) \
    CUFILE_OP(5044, CU_FILE_IO_ERROR, the file system failed) \
    CUFILE_OP(5045, CU_FILE_INTERNAL_BUF_REGISTER_ERROR, the library could not record the buffer) \
    CUFILE_OP(5046, CU_FILE_HASH_OPR_ERROR, a table of the library failed) \
    CUFILE_OP(5047, CU_FILE_INVALID_CONTEXT_ERROR, the batch or context is gone) \
    CUFILE_OP(5048, CU_FILE_NVFS_INTERNAL_DRIVER_ERROR, the kernel module failed) \
    CUFILE_OP(5049, CU_FILE_BATCH_NOCOMPAT_ERROR, the batch needs the fallback that is turned off) \
    CUFILE_OP(5050, CU_FILE_IO_MAX_ERROR, one past the last code)

#define CUFILE_OP(number, name, text) name = number,
typedef enum CUfileOpError { CUFILEOP_STATUS_ENTRIES } CUfileOpError;
#undef CUFILE_OP

static inline const char *cufileop_status_error(CUfileOpError code) {
#define CUFILE_OP(number, name, text) if (code == name) return #text;
    CUFILEOP_STATUS_ENTRIES
#undef CUFILE_OP
    return "not a cuFile error code";
}

typedef struct CUfileError {
    CUfileOpError err;
    CUresult cu_err; /* Set only with CU_FILE_CUDA_DRIVER_ERROR. */
} CUfileError_t;

/* These two take a code of either sign. */
#define IS_CUFILE_ERR(code) (abs((int)(code)) > CUFILEOP_BASE_ERR)
#define CUFILE_ERRSTR(code) cufileop_status_error((CUfileOpError)abs((int)(code)))
#define IS_CUDA_ERR(result) ((result).err == CU_FILE_CUDA_DRIVER_ERROR)
#define CU_FILE_CUDA_ERR(result) ((result).cu_err)

/* ---- The driver. The three enumerations are bit positions, and sizes are in KiB. ---- */

typedef enum CUfileDriverStatusFlags {
    CU_FILE_LUSTRE_SUPPORTED = 0,
    CU_FILE_WEKAFS_SUPPORTED = 1,
    CU_FILE_NFS_SUPPORTED = 2,
    CU_FILE_GPFS_SUPPORTED = 3,
    CU_FILE_NVME_SUPPORTED = 4,
    CU_FILE_NVMEOF_SUPPORTED = 5,
    CU_FILE_SCSI_SUPPORTED = 6,
    CU_FILE_SCALEFLUX_CSD_SUPPORTED = 7,
    CU_FILE_NVMESH_SUPPORTED = 8,
    CU_FILE_BEEGFS_SUPPORTED = 9,
    CU_FILE_NVME_P2P_SUPPORTED = 11,
    CU_FILE_SCATEFS_SUPPORTED = 12,
    CU_FILE_VIRTIOFS_SUPPORTED = 13,
    CU_FILE_PANFS_SUPPORTED = 14,
    CU_FILE_MAX_TARGET_TYPES
} CUfileDriverStatusFlags_t;

typedef enum CUfileDriverControlFlags {
    CU_FILE_USE_POLL_MODE = 0,
    CU_FILE_ALLOW_COMPAT_MODE = 1,
    CU_FILE_VANILLA_POSIX_IO_MODE = 2,
    CU_FILE_POSIX_IO_MODE = 2,
    CU_FILE_FALLBACK_IO_MODE = 4
} CUfileDriverControlFlags_t;

typedef enum CUfileFeatureFlags {
    CU_FILE_DYN_ROUTING_SUPPORTED,
    CU_FILE_BATCH_IO_SUPPORTED,
    CU_FILE_STREAMS_SUPPORTED,
    CU_FILE_PARALLEL_IO_SUPPORTED,
    CU_FILE_P2P_SUPPORTED
} CUfileFeatureFlags_t;

typedef struct CUfileDrvProps {
    struct {
        unsigned major_version, minor_version;
        size_t poll_thresh_size, max_direct_io_size;
        unsigned dstatusflags, dcontrolflags;
    } nvfs;
    unsigned fflags;
    unsigned max_device_cache_size, per_buffer_cache_size, max_device_pinned_mem_size;
    unsigned max_batch_io_size, max_batch_io_timeout_msecs;
} CUfileDrvProps_t;

typedef enum CUFileSizeTConfigParameter_t {
    CUFILE_PARAM_PROFILE_STATS,
    CUFILE_PARAM_EXECUTION_MAX_IO_QUEUE_DEPTH,
    CUFILE_PARAM_EXECUTION_MAX_IO_THREADS,
    CUFILE_PARAM_EXECUTION_MIN_IO_THRESHOLD_SIZE_KB,
    CUFILE_PARAM_EXECUTION_MAX_REQUEST_PARALLELISM,
    CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB,
    CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB,
    CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB,
    CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB,
    CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE,
    CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB,
    CUFILE_PARAM_PROPERTIES_BATCH_IO_TIMEOUT_MS
} CUFileSizeTConfigParameter_t;

typedef enum CUFileBoolConfigParameter_t {
    CUFILE_PARAM_PROPERTIES_USE_POLL_MODE,
    CUFILE_PARAM_PROPERTIES_ALLOW_COMPAT_MODE,
    CUFILE_PARAM_FORCE_COMPAT_MODE,
    CUFILE_PARAM_FS_MISC_API_CHECK_AGGRESSIVE,
    CUFILE_PARAM_EXECUTION_PARALLEL_IO,
    CUFILE_PARAM_PROFILE_NVTX,
    CUFILE_PARAM_PROPERTIES_ALLOW_SYSTEM_MEMORY,
    CUFILE_PARAM_USE_PCIP2PDMA,
    CUFILE_PARAM_PREFER_IO_URING,
    CUFILE_PARAM_FORCE_ODIRECT_MODE,
    CUFILE_PARAM_SKIP_TOPOLOGY_DETECTION,
    CUFILE_PARAM_STREAM_MEMOPS_BYPASS,
    CUFILE_PARAM_PROPERTIES_POSIX_IO_MODE,
    CUFILE_PARAM_GDS_FALLBACK_IO
} CUFileBoolConfigParameter_t;

typedef enum CUFileStringConfigParameter_t {
    CUFILE_PARAM_LOGGING_LEVEL,
    CUFILE_PARAM_ENV_LOGFILE_PATH,
    CUFILE_PARAM_LOG_DIR,
    CUFILE_PARAM_RDMA_TRANSPORT
} CUFileStringConfigParameter_t;

#pragma GCC visibility push(default)

/* Opens are counted. The first registration opens the driver too, and the last close ends all. */
CUfileError_t cuFileDriverOpen(void);
CUfileError_t cuFileDriverClose(void);
CUfileError_t cuFileDriverClose_v2(void);
#define cuFileDriverClose cuFileDriverClose_v2
long cuFileUseCount(void);
/* 1000 times the major number, plus 10 times the minor one. */
CUfileError_t cuFileGetVersion(int *version);

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t *properties);
CUfileError_t cuFileGetParameterSizeT(CUFileSizeTConfigParameter_t name, size_t *value);
CUfileError_t cuFileGetParameterBool(CUFileBoolConfigParameter_t name, bool *value);
CUfileError_t cuFileGetParameterString(CUFileStringConfigParameter_t name, char *text, int room);
CUfileError_t cuFileGetParameterMinMaxValue(CUFileSizeTConfigParameter_t name, size_t *least,
                                            size_t *most);

/* While the driver is open, these do nothing... */
CUfileError_t cuFileDriverSetPollMode(bool polls, size_t threshold_kib);
CUfileError_t cuFileDriverSetMaxDirectIOSize(size_t kib);
CUfileError_t cuFileDriverSetMaxCacheSize(size_t kib);
CUfileError_t cuFileDriverSetMaxPinnedMemSize(size_t kib);
/* ...and these are refused. */
CUfileError_t cuFileSetParameterSizeT(CUFileSizeTConfigParameter_t name, size_t value);
CUfileError_t cuFileSetParameterBool(CUFileBoolConfigParameter_t name, bool value);
CUfileError_t cuFileSetParameterString(CUFileStringConfigParameter_t name, const char *text);

/* ---- Registration. Only descriptors are supported, so nothing uses the RDMA types. ---- */

#define CU_FILE_RDMA_REGISTER 1
#define CU_FILE_RDMA_RELAXED_ORDERING 2
#define CU_FILE_RDMA_SUCCESS 0
#define CU_FILE_RDMA_ERR_BASE 6000
#define CU_FILE_RDMA_RESET_TOKEN 6001
#define CU_FILE_RDMA_RESET_TOKEN_FAILED 6002

typedef struct sockaddr sockaddr_t;

typedef struct cufileRDMAInfo {
    int version, desc_len;
    const char *desc_str;
} cufileRDMAInfo_t;

typedef struct CUfileFSOps {
    const char *(*fs_type)(const void *);
    int (*getRDMADeviceList)(const void *, sockaddr_t **);
    int (*getRDMADevicePriority)(const void *, char *, size_t, off_t, const sockaddr_t *);
    ssize_t (*read)(const void *, char *, size_t, off_t, const cufileRDMAInfo_t *);
    ssize_t (*write)(const void *, const char *, size_t, off_t, const cufileRDMAInfo_t *);
} CUfileFSOps_t;

enum CUfileFileHandleType {
    CU_FILE_HANDLE_TYPE_OPAQUE_FD = 1,
    CU_FILE_HANDLE_TYPE_OPAQUE_WIN32,
    CU_FILE_HANDLE_TYPE_USERSPACE_FS
};

typedef struct CUfileDescr_t {
    enum CUfileFileHandleType type;
    union {
        int fd;
        void *handle;
    } handle;
    const CUfileFSOps_t *fs_ops;
} CUfileDescr_t;

typedef void *CUfileHandle_t;

CUfileError_t cuFileHandleRegister(CUfileHandle_t *file, CUfileDescr_t *description);
void cuFileHandleDeregister(CUfileHandle_t file);
CUfileError_t cuFileBufRegister(const void *base, size_t length, int flags);
CUfileError_t cuFileBufDeregister(const void *base);

/* ---- Blocking transfers, which no stream orders. Each returns the bytes moved, which may be
 * fewer than were asked for, or -1 with errno set, or minus a code. ---- */

typedef struct CUfileIOVec {
    void *base;
    size_t len;
} CUfileIOVec_t;

ssize_t cuFileRead(CUfileHandle_t file, void *base, size_t size, off_t file_offset,
                   off_t buffer_offset);
ssize_t cuFileWrite(CUfileHandle_t file, const void *base, size_t size, off_t file_offset,
                    off_t buffer_offset);
ssize_t cuFileReadv(CUfileHandle_t file, const CUfileIOVec_t *vectors, size_t count,
                    off_t file_offset, unsigned flags);
ssize_t cuFileWritev(CUfileHandle_t file, const CUfileIOVec_t *vectors, size_t count,
                     off_t file_offset, unsigned flags);

/* ---- Batches. Entries finish in any order, and only its cookie tells whose an event is. ---- */

typedef enum CUfileOpcode { CUFILE_READ, CUFILE_WRITE } CUfileOpcode_t;
typedef enum cufileBatchMode { CUFILE_BATCH = 1 } CUfileBatchMode_t;

typedef enum CUFILEStatus_enum {
    CUFILE_WAITING = 1,
    CUFILE_PENDING = 2,
    CUFILE_INVALID = 4,
    CUFILE_CANCELED = 8,
    CUFILE_COMPLETE = 16,
    CUFILE_TIMEOUT = 32,
    CUFILE_FAILED = 64
} CUfileStatus_t;

typedef struct CUfileIOParams {
    CUfileBatchMode_t mode;
    union {
        struct {
            void *devPtr_base;
            off_t file_offset, devPtr_offset;
            size_t size;
        } batch;
    } u;
    CUfileHandle_t fh;
    CUfileOpcode_t opcode;
    void *cookie;
} CUfileIOParams_t;

typedef struct CUfileIOEvents {
    void *cookie;
    CUfileStatus_t status;
    size_t ret; /* The bytes moved. After a failure it is negative, as an ssize_t. */
} CUfileIOEvents_t;

typedef void *CUfileBatchHandle_t;
struct timespec;

CUfileError_t cuFileBatchIOSetUp(CUfileBatchHandle_t *batch, unsigned capacity);
CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t batch, unsigned count,
                                  CUfileIOParams_t *entries, unsigned flags);
/* *count is the room in events going in, and their number coming out. Expiry is no error. */
CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t batch, unsigned at_least, unsigned *count,
                                     CUfileIOEvents_t *events, struct timespec *timeout);
CUfileError_t cuFileBatchIOCancel(CUfileBatchHandle_t batch);
void cuFileBatchIODestroy(CUfileBatchHandle_t batch);

/* ---- Stream-ordered transfers. The size and the offsets are read when the transfer runs, unless
 * the stream's flags fix them at the call. The size may shrink meanwhile, and not grow. ---- */

#define CU_FILE_STREAM_FIXED_BUF_OFFSET 1
#define CU_FILE_STREAM_FIXED_FILE_OFFSET 2
#define CU_FILE_STREAM_FIXED_FILE_SIZE 4
#define CU_FILE_STREAM_PAGE_ALIGNED_INPUTS 8

CUfileError_t cuFileStreamRegister(CUstream stream, unsigned flags);
CUfileError_t cuFileStreamDeregister(CUstream stream);
CUfileError_t cuFileReadAsync(CUfileHandle_t file, void *base, size_t *size, off_t *file_offset,
                              off_t *buffer_offset, ssize_t *result, CUstream stream);
CUfileError_t cuFileWriteAsync(CUfileHandle_t file, void *base, size_t *size, off_t *file_offset,
                               off_t *buffer_offset, ssize_t *result, CUstream stream);

/* ---- Statistics and hardware. Every call here answers CU_FILE_PLATFORM_NOT_SUPPORTED. ---- */

typedef enum CUfileP2PFlags {
    CUFILE_P2PDMA,
    CUFILE_NVFS,
    CUFILE_DMABUF,
    CUFILE_C2C,
    CUFILE_NVIDIA_PEERMEM
} CUfileP2PFlags_t;

#define CU_FILE_P2P_FLAG_PCI_P2PDMA ((CUfileP2PFlags_t)1)
#define CU_FILE_P2P_FLAG_NVFS ((CUfileP2PFlags_t)2)
#define CU_FILE_P2P_FLAG_DMABUF ((CUfileP2PFlags_t)4)
#define CU_FILE_P2P_FLAG_C2C ((CUfileP2PFlags_t)8)

typedef enum CUFileArrayConfigParameter_t {
    CUFILE_PARAM_POSIX_POOL_SLAB_SIZE_KB,
    CUFILE_PARAM_POSIX_POOL_SLAB_COUNT,
    CUFILE_PARAM_GPU_BOUNCE_BUFFER_SLAB_SIZE_KB,
    CUFILE_PARAM_GPU_BOUNCE_BUFFER_SLAB_COUNT
} CUFileArrayConfigParameter_t;

#define CUFILE_GPU_UUID_LEN 16

typedef struct CUfileOpCounter {
    uint64_t ok, err;
} CUfileOpCounter_t;

typedef struct CUfileStatsLevel1 {
    CUfileOpCounter_t read_ops, write_ops, hdl_register_ops, hdl_deregister_ops, buf_register_ops,
        buf_deregister_ops;
    uint64_t read_bytes, write_bytes, read_bw_bytes_per_sec, write_bw_bytes_per_sec,
        read_lat_avg_us, write_lat_avg_us, read_ops_per_sec, write_ops_per_sec, read_lat_sum_us,
        write_lat_sum_us;
    CUfileOpCounter_t batch_submit_ops, batch_complete_ops, batch_setup_ops, batch_cancel_ops,
        batch_destroy_ops, batch_enqueued_ops, batch_posix_enqueued_ops, batch_processed_ops,
        batch_posix_processed_ops, batch_nvfs_submit_ops, batch_p2p_submit_ops,
        batch_aio_submit_ops, batch_iouring_submit_ops, batch_mixed_io_submit_ops,
        batch_total_submit_ops;
    uint64_t batch_read_bytes, batch_write_bytes, batch_read_bw_bytes, batch_write_bw_bytes,
        batch_submit_lat_avg_us, batch_completion_lat_avg_us, batch_submit_ops_per_sec,
        batch_complete_ops_per_sec, batch_submit_lat_sum_us, batch_completion_lat_sum_us,
        last_batch_read_bytes, last_batch_write_bytes;
    CUfileOpCounter_t readv_ops, writev_ops;
    uint64_t readv_bytes, writev_bytes, readv_bw_bytes_per_sec, writev_bw_bytes_per_sec,
        readv_lat_avg_us, writev_lat_avg_us, readv_ops_per_sec, writev_ops_per_sec,
        readv_lat_sum_us, writev_lat_sum_us;
} CUfileStatsLevel1_t;

typedef struct CUfileStatsLevel2 {
    CUfileStatsLevel1_t basic;
    uint64_t read_size_kb_hist[32], write_size_kb_hist[32];
} CUfileStatsLevel2_t;

typedef struct CUfilePerGpuStats {
    char uuid[CUFILE_GPU_UUID_LEN];
    uint64_t read_bytes, read_bw_bytes_per_sec, read_utilization, read_duration_us, n_total_reads,
        n_p2p_reads, n_nvfs_reads, n_posix_reads, n_unaligned_reads, n_dr_reads, n_sparse_regions,
        n_inline_regions, n_reads_err;
    uint64_t writes_bytes, write_bw_bytes_per_sec, write_utilization, write_duration_us,
        n_total_writes, n_p2p_writes, n_nvfs_writes, n_posix_writes, n_unaligned_writes,
        n_dr_writes, n_writes_err;
    uint64_t n_mmap, n_mmap_ok, n_mmap_err, n_mmap_free, reg_bytes;
} CUfilePerGpuStats_t;

typedef struct CUfileStatsLevel3 {
    CUfileStatsLevel2_t detailed;
    uint32_t num_gpus;
    CUfilePerGpuStats_t per_gpu_stats[16];
} CUfileStatsLevel3_t;

CUfileError_t cuFileStatsStart(void);
CUfileError_t cuFileStatsStop(void);
CUfileError_t cuFileStatsReset(void);
CUfileError_t cuFileSetStatsLevel(int level);
CUfileError_t cuFileGetStatsLevel(int *level);
CUfileError_t cuFileGetStatsL1(CUfileStatsLevel1_t *statistics);
CUfileError_t cuFileGetStatsL2(CUfileStatsLevel2_t *statistics);
CUfileError_t cuFileGetStatsL3(CUfileStatsLevel3_t *statistics);
CUfileError_t cuFileGetBARSizeInKB(int device, size_t *kib);
CUfileError_t cuFileExportPCIeTopology(const char *path);
CUfileError_t cuFileDriverGetP2PFlags(CUfileDriverStatusFlags_t kind, CUfileP2PFlags_t *flags);
CUfileError_t cuFileDriverSetP2PFlags(CUfileDriverStatusFlags_t kind, CUfileP2PFlags_t flags);
CUfileError_t cuFileGetParameterPosixPoolSlabArray(size_t *sizes, size_t *counts, int length);
CUfileError_t cuFileSetParameterPosixPoolSlabArray(const size_t *sizes, const size_t *counts,
                                                   int length);
CUfileError_t cuFileGetParameterGpuBounceBufferSlabArray(size_t *sizes, size_t *counts, int length);
CUfileError_t cuFileSetParameterGpuBounceBufferSlabArray(const size_t *sizes, const size_t *counts,
                                                         int length);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
