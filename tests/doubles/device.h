// What the stand-in libraries share: memory, streams, recordings and counts. driver.cpp defines it.
#pragma once

#include <cuda.h>

#include <functional>
#include <initializer_list>
#include <mutex>

struct Span {
    const void* start;
    size_t bytes;
};
enum class Memory { device, pinned, mapped };

extern std::recursive_mutex device_lock;

void count(const char* call, long step = 1);
CUresult allocate(void** address, size_t bytes, Memory kind);
CUresult release(void* address);
bool is_allocated(Span span);

// Queues or records `work`. It runs at the next wait, by when `spans` must still be allocated.
CUresult submit(CUstream stream, const char* call, std::initializer_list<Span> spans,
                std::function<void()> work);
CUresult wait_for_device();
