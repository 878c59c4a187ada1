// Gram matrices, spread over the whole GPU: a warp for each TILE × TILE square on or above the diagonal.

constexpr int ENTRIES = TILE * TILE;

// Adds `sums` across the warp. Each exchange halves what a lane holds, down to its own ENTRIES / LANES.
template <int HELD>
__device__ void fold(float (&sums)[ENTRIES]) {
    constexpr int HALF = HELD / 2, DISTANCE = HALF * LANES / ENTRIES;
    if constexpr (DISTANCE > 0) {
        const bool upper = lane() & DISTANCE;
#pragma unroll
        for (int i = 0; i < HALF; ++i) {
            const float kept = upper ? sums[i + HALF] : sums[i], given = upper ? sums[i] : sums[i + HALF];
            sums[i] = kept + __shfl_xor_sync(ALL_LANES, given, DISTANCE);
        }
        fold<HALF>(sums);
    }
}

// Task blockIdx.y is made of the rows `indices` (B, N) of `features` (M, D). Its Gram matrix is the first
// of its `matrices` (B, MATRICES, stride, stride), and the padding repeats the last image.
extern "C" __global__ void __launch_bounds__(THREADS)
    gram_matrices(const float* __restrict__ features, const int* __restrict__ indices,
                  float* __restrict__ matrices, int dimension, int size, int stride) {
    int top = 0, left = (blockIdx.x * WARPS + warp()) * TILE;
    while (left >= stride && top < stride) {  // past the end of this band: go on from the next one's diagonal
        top += TILE;
        left += top - stride;
    }
    if (top >= stride) return;

    const float *rows[TILE], *columns[TILE];
    indices += blockIdx.y * size;
#pragma unroll
    for (int i = 0; i < TILE; ++i) {
        rows[i] = features + size_t(indices[min(top + i, size - 1)]) * dimension;
        columns[i] = features + size_t(indices[min(left + i, size - 1)]) * dimension;
    }

    float sums[ENTRIES] = {};
    for (int d = lane(); d < dimension; d += LANES) {
#pragma unroll
        for (int entry = 0; entry < ENTRIES; ++entry) {
            sums[entry] += rows[entry / TILE][d] * columns[entry % TILE][d];
        }
    }
    fold<ENTRIES>(sums);

    float* gram = matrices + size_t(blockIdx.y) * MATRICES * stride * stride;
#pragma unroll
    for (int i = 0; i < ENTRIES / LANES; ++i) {
        const int entry = lane() * (ENTRIES / LANES) + i;
        const int row = top + entry / TILE, column = left + entry % TILE;
        gram[row * stride + column] = sums[i];
        if (top != left) gram[column * stride + row] = sums[i];
    }
}
