// One thread block works on one task, in steps that each end at a barrier.
// Arrays are laid out as in task.py: a row a class, a column an image.

constexpr int LANES = 32;
constexpr int WARPS = THREADS / LANES;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ inline int lane() { return threadIdx.x % LANES; }
__device__ inline int warp() { return threadIdx.x / LANES; }

// A matrix whose rows are padded to the task's stride.
struct Rows {
    float* values;
    int stride;
    __device__ float* operator[](int k) const { return values + k * stride; }
};

// Hands out shared memory. It is taken by value, so what a function takes is free again when it returns.
struct Arena {
    float* next;
    int classes, stride;
    __device__ float* vector() { return (next += stride) - stride; }  // one float an image, or a class
    __device__ Rows rows() { return {(next += classes * stride) - classes * stride, stride}; }
};

struct Task {
    int classes, examples, size, stride;
    const int* targets;  // (S,)
    float* gram;         // (stride, stride) in global memory; the L1 cache holds it between iterations

    __device__ int queries() const { return size - examples; }
    __device__ bool is_query(int n) const { return examples <= n && n < size; }
    __device__ float onehot(int k, int n) const { return n < examples && targets[n] == k; }
};

// A warp for each of `count` rows.
template <class Step>
__device__ void by_warp(int count, Step step) {
    for (int row = warp(); row < count; row += WARPS) step(row);
    __syncthreads();
}

// A thread for each index from `first` up to `end`.
template <class Step>
__device__ void by_thread(int first, int end, Step step) {
    for (int index = first + threadIdx.x; index < end; index += THREADS) step(index);
    __syncthreads();
}

// Like `by_thread`, and tells every thread whether any step returned true.
template <class Step>
__device__ bool any_thread(int first, int end, Step step) {
    bool found = false;
    for (int index = first + threadIdx.x; index < end; index += THREADS) found |= step(index);
    return __syncthreads_or(found);
}

// The helpers below are called by all the lanes of a warp together. Outside `by_warp`, every warp works out
// the same sum, which saves a barrier.

template <class Step>
__device__ void by_lane(int first, int end, Step step) {
    for (int index = first + lane(); index < end; index += LANES) step(index);
}

__device__ inline float warp_sum(float value) {
    for (int distance = LANES / 2; distance; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

template <class Term>
__device__ float sum_over(int first, int end, Term term) {
    float sum = 0;
    by_lane(first, end, [&](int index) { sum += term(index); });
    return warp_sum(sum);
}

__device__ inline void store(float* place, float value) {
    if (lane() == 0) *place = value;
}

// product = row @ matrix, four columns a lane. The row's padding must be zero. Returns product · row.
__device__ inline float multiply(const float* row, const float* matrix, int stride, float* product) {
    const int quads = stride / 4;
    float dot = 0;
    by_lane(0, quads, [&](int quad) {
        const float4* column = reinterpret_cast<const float4*>(matrix) + quad;
        float4 sum = {0, 0, 0, 0};
        for (int j = 0; j < stride; j += TILE) {
#pragma unroll
            for (int i = j; i < j + TILE; ++i) {
                const float4 entries = column[i * quads];
                sum.x += row[i] * entries.x;
                sum.y += row[i] * entries.y;
                sum.z += row[i] * entries.z;
                sum.w += row[i] * entries.w;
            }
        }
        reinterpret_cast<float4*>(product)[quad] = sum;
        const float4 own = reinterpret_cast<const float4*>(row)[quad];
        dot += sum.x * own.x + sum.y * own.y + sum.z * own.z + sum.w * own.w;
    });
    return warp_sum(dot);
}

// The helpers below are called by one thread, for one image.

// Writes the softmax over the classes of score(k) into column `n` of `out`, which `score` may read.
template <class Score>
__device__ void softmax(int classes, Rows out, int n, Score score) {
    float best = -INFINITY, total = 0;
    for (int k = 0; k < classes; ++k) best = fmaxf(best, out[k][n] = score(k));
    for (int k = 0; k < classes; ++k) total += out[k][n] = expf(out[k][n] - best);
    for (int k = 0; k < classes; ++k) out[k][n] /= total;
}
