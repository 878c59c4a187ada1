// libcuda.so.1 over host memory, declared by NVIDIA's cuda.h. It enforces the driver's documented rules on
// contexts, addresses and stream capture. Queued work runs only when its stream is waited for.

#include <elf.h>
#include <sys/mman.h>

#include <chrono>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "constants.h"
#include "device.h"

extern "C" int run_kernel(const char* name, unsigned x, unsigned y, unsigned shared, const char*, unsigned);

using Jobs = std::vector<std::function<void()>>;
using Clock = std::chrono::steady_clock;

struct CUctx_st {};
struct CUgraph_st {
    Jobs jobs;
    CUstreamCaptureMode mode;
    std::thread::id thread = std::this_thread::get_id();
    bool invalidated = false;
};
struct CUgraphExec_st {
    Jobs jobs;
};
struct CUstream_st {
    Jobs queue;
    CUgraph recording = nullptr;
};
struct CUevent_st {
    Clock::time_point reached;
};
struct CUfunc_st {
    std::string name;
    unsigned shared_limit = 48 * 1024;
};
struct CUmod_st {
    std::map<std::string, CUfunc_st> functions;
};
struct Block {
    size_t bytes;
    Memory kind;
};

constexpr int SHARED_BYTES = 163 * 1024;  // an Orin's

std::recursive_mutex device_lock;
// Never destroyed: ONNX Runtime still calls while the process exits.
static auto& blocks = *new std::map<const char*, Block>;
static auto& streams = *new std::set<CUstream>;
static auto& counts = *new std::map<std::string, long>;
static CUctx_st primary;
static thread_local int pushed;

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT                      \
    std::lock_guard guard(device_lock); \
    REQUIRE(pushed, INVALID_CONTEXT)

// For the tests, which also set the counts named "refuse ..." to make calls fail.
extern "C" long* stand_in_count(const char* name) {
    std::lock_guard guard(device_lock);
    return &counts[name];
}

void count(const char* call, long step) {
    std::lock_guard guard(device_lock);
    counts[call] += step;
}

// Spoils the recordings that forbid a call, and says whether there were any.
static bool breaks_recording(bool even_if_relaxed) {
    bool broken = false;
    for (auto* stream : streams) {
        auto* graph = stream->recording;
        if (!graph) continue;
        const bool covers_this_thread = graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
                                        (graph->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
                                         graph->thread == std::this_thread::get_id());
        if (even_if_relaxed || covers_this_thread) broken = graph->invalidated = true;
    }
    return broken;
}

static void count_block(Block block, int sign) {
    count(block.kind == Memory::device ? "live device bytes" : "live pinned bytes", sign * long(block.bytes));
}

CUresult allocate(void** address, size_t bytes, Memory kind) {
    std::lock_guard guard(device_lock);
    REQUIRE(bytes, INVALID_VALUE);
    REQUIRE(!counts["refuse memory"], OUT_OF_MEMORY);
    REQUIRE(!breaks_recording(false), STREAM_CAPTURE_UNSUPPORTED);
    *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memset(*address, 0xff, std::min<size_t>(bytes, 1 << 20));  // NaN, so that reading too early shows
    count("allocate");
    count_block(blocks[static_cast<char*>(*address)] = {bytes, kind}, 1);
    return CUDA_SUCCESS;
}

CUresult release(void* address) {
    std::lock_guard guard(device_lock);
    const auto block = blocks.find(static_cast<char*>(address));
    REQUIRE(block != blocks.end(), INVALID_VALUE);
    REQUIRE(!breaks_recording(false), STREAM_CAPTURE_UNSUPPORTED);
    for (auto* stream : streams)  // freeing waits for the work that is queued
        for (auto& job : std::exchange(stream->queue, {})) job();
    // The addresses are never given out again, so any later use is caught.
    mmap(address, block->second.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    count_block(block->second, -1);
    blocks.erase(block);
    return CUDA_SUCCESS;
}

bool is_allocated(Span span) {
    std::lock_guard guard(device_lock);
    const auto* start = static_cast<const char*>(span.start);
    auto block = blocks.upper_bound(start);
    return block != blocks.begin() && (--block, start + span.bytes <= block->first + block->second.bytes);
}

CUresult submit(CUstream stream, const char* call, std::initializer_list<Span> spans,
                std::function<void()> work) {
    std::lock_guard guard(device_lock);
    REQUIRE(streams.contains(stream), INVALID_HANDLE);
    for (auto span : spans) REQUIRE(is_allocated(span), INVALID_VALUE);
    count(call);
    (stream->recording ? stream->recording->jobs : stream->queue)
        .push_back([work, used = std::vector(spans)] {
            for (auto span : used)
                if (!is_allocated(span)) return count("illegal address");
            work();
        });
    return CUDA_SUCCESS;
}

static CUresult wait_for(CUstream stream) {
    std::lock_guard guard(device_lock);
    REQUIRE(streams.contains(stream), INVALID_HANDLE);
    if (stream->recording) stream->recording->invalidated = true;
    REQUIRE(!stream->recording, STREAM_CAPTURE_UNSUPPORTED);
    for (auto& job : std::exchange(stream->queue, {})) job();
    REQUIRE(!counts["illegal address"], ILLEGAL_ADDRESS);
    return CUDA_SUCCESS;
}

CUresult wait_for_device() {
    std::lock_guard guard(device_lock);
    REQUIRE(!breaks_recording(true), STREAM_CAPTURE_UNSUPPORTED);
    for (auto* stream : streams)
        if (const auto status = wait_for(stream)) return status;
    return CUDA_SUCCESS;
}

// The device and its context

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int room, CUdevice) {
    return strncpy(name, "Stand-in", room), CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return *bytes = size_t(4) << 30, CUDA_SUCCESS; }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
    return *major = 8, *minor = 7, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return *context = &primary, CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char** text) {
    *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
                                              : strdup(("error " + std::to_string(error)).c_str());
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
            return *value = 8, CUDA_SUCCESS;
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
            return *value = SHARED_BYTES, CUDA_SUCCESS;
        default:
            return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context == &primary, INVALID_CONTEXT);
    return ++pushed, count("live pushes"), CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    IN_CONTEXT;
    return --pushed, count("live pushes", -1), *context = &primary, CUDA_SUCCESS;
}

// Memory

static void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    IN_CONTEXT;
    return allocate(reinterpret_cast<void**>(address), bytes, Memory::device);
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
    IN_CONTEXT;
    return allocate(address, bytes, flags & CU_MEMHOSTALLOC_DEVICEMAP ? Memory::mapped : Memory::pinned);
}

CUresult cuMemFreeHost(void* address) {
    IN_CONTEXT;
    return release(address);
}

CUresult cuMemFree(CUdeviceptr address) { return cuMemFreeHost(pointer(address)); }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
    IN_CONTEXT;
    const auto block = blocks.find(static_cast<char*>(host));
    REQUIRE(block != blocks.end() && block->second.kind == Memory::mapped, INVALID_VALUE);
    return *address = reinterpret_cast<CUdeviceptr>(host), CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    return submit(stream, "memset", {{pointer(to), bytes}}, [=] { std::memset(pointer(to), value, bytes); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    return submit(stream, "upload", {{pointer(to), bytes}}, [=] { std::memcpy(pointer(to), from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    const auto copy = [=] { std::memcpy(to, pointer(from), bytes); };
    return submit(stream, "download", {{to, bytes}, {pointer(from), bytes}}, copy);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    const auto copy = [=] { std::memcpy(pointer(to), pointer(from), bytes); };
    return submit(stream, "copy", {{pointer(to), bytes}, {pointer(from), bytes}}, copy);
}

// Streams, events and graphs

CUresult cuStreamCreate(CUstream* stream, unsigned) {
    IN_CONTEXT;
    return streams.insert(*stream = new CUstream_st), CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    return count("synchronize"), wait_for(stream);
}

CUresult cuEventCreate(CUevent* event, unsigned) { return *event = new CUevent_st, CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT;
    return submit(stream, "event", {}, [=] { event->reached = Clock::now(); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    REQUIRE(end->reached != Clock::time_point() && end->reached >= start->reached, NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(end->reached - start->reached).count();
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    IN_CONTEXT;
    REQUIRE(streams.contains(stream) && !stream->recording, ILLEGAL_STATE);
    return stream->recording = new CUgraph_st{{}, mode}, count("capture"), CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    IN_CONTEXT;
    *status = stream->recording ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    IN_CONTEXT;
    REQUIRE(stream->recording, ILLEGAL_STATE);
    auto* recorded = std::exchange(stream->recording, nullptr);
    *graph = recorded->invalidated || counts["refuse capture"] ? nullptr : recorded;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
    IN_CONTEXT;
    REQUIRE(graph && !flags, INVALID_VALUE);
    return *executable = new CUgraphExec_st{graph->jobs}, count("live graphs"), CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    IN_CONTEXT;
    return delete graph, CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    IN_CONTEXT;
    return delete executable, count("live graphs", -1), CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    IN_CONTEXT;
    return submit(stream, "graph", {}, [jobs = executable->jobs] {
        for (auto& job : jobs) job();
    });
}

// For the TensorRT double, whose engines are Python functions.
extern "C" CUresult stand_in_enqueue(CUstream stream, void (*engine)()) {
    IN_CONTEXT;
    return submit(stream, "enqueue", {}, engine);
}

extern "C" bool stand_in_is_allocated(const void* start, size_t bytes) {
    return is_allocated({start, bytes});
}

// Kernels. The cubin must be one, but threads.cpp runs their source instead.

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
    IN_CONTEXT;
    const auto* header = static_cast<const Elf64_Ehdr*>(image);
    REQUIRE(!std::memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_machine == EM_CUDA, INVALID_IMAGE);
    return *module = new CUmod_st, count("load"), CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    IN_CONTEXT;
    return delete module, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    IN_CONTEXT;
    return *function = &(module->functions[name] = {name}), CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    IN_CONTEXT;
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= SHARED_BYTES,
            INVALID_VALUE);
    return function->shared_limit = value, CUDA_SUCCESS;
}

CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { return CUDA_SUCCESS; }

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void**,
                        void** extra) {
    IN_CONTEXT;
    REQUIRE(x && y && y < 1 << 16 && z == 1 && shared <= function->shared_limit, INVALID_VALUE);
    REQUIRE(threads == THREADS && block_y == 1 && block_z == 1, INVALID_VALUE);
    REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE,
            INVALID_VALUE);
    const std::string arguments(static_cast<char*>(extra[1]), *static_cast<size_t*>(extra[3]));
    return submit(stream, "launch", {}, [=, name = function->name] {
        if (run_kernel(name.c_str(), x, y, shared, arguments.data(), arguments.size()))
            count("illegal address");
    });
}
