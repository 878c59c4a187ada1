// The twin of graph.py. The matrices are symmetric until the last step, so a warp sums a row for a column.

struct Graph {
    const float* affinities;  // A (stride, stride): how much a row's label counts for a column
    const float* mass;        // m (stride,): an image's weight; a query's is shared among its near-duplicates
    float within, count, shift;
};

__device__ inline float likeness(float cosine, float variance) {
    const float apart = (1 - cosine) / (NEAR_DUPLICATE * variance);
    return expf(-fminf(apart * apart, 30));
}

// The variance of the images about their classes' `means`, which hold `sizes` images. `dots` is scratch space.
__device__ inline float variance_within(const Task& task, Rows means, const float* sizes, Rows dots,
                                        Arena arena) {
    const Rows gram{task.gram, task.stride};
    float* scatters = arena.vector();
    by_warp(task.classes, [&](int k) {
        const float squares = sum_over(0, task.size, [&](int n) { return means[k][n] * gram[n][n]; });
        store(&scatters[k], sizes[k] * (squares - multiply(means[k], task.gram, task.stride, dots[k])));
    });
    const float scatter = sum_over(0, task.classes, [&](int k) { return scatters[k]; });
    const float degrees = sum_over(0, task.classes, [&](int k) { return sizes[k] - 1; });
    __syncthreads();  // the caller may reuse the arena at once
    return fminf(fmaxf(scatter / fmaxf(degrees, 1), 0), 1);
}

// Turns `affinities` from how distinct two images are into how much one's label counts for the other.
__device__ inline void weigh_affinities(const Task& task, Rows affinities, const float* mass,
                                        const float* offsets, Arena arena) {
    const Rows gram{task.gram, task.stride};
    float *inverse_lengths = arena.vector(), *damping = arena.vector();
    const auto dot = [&](int n, int m) { return gram[n][m] + offsets[n] + offsets[m]; };
    by_thread(0, task.stride, [&](int n) { inverse_lengths[n] = 1 / sqrtf(fmaxf(dot(n, n), FLOOR)); });
    by_warp(task.stride, [&](int n) {
        const float degree = sum_over(0, task.stride, [&](int m) {
            const float cosine = fminf(dot(n, m) * inverse_lengths[n] * inverse_lengths[m], 1);
            const float copies = 1 - affinities[n][m];
            affinities[n][m] *= expf(fitted::affinity_sharpness * (cosine - copies));
            return mass[m] * affinities[n][m];
        });
        store(&damping[n], 1 / sqrtf(degree + FLOOR));
    });
    by_warp(task.stride, [&](int n) {
        by_lane(0, task.stride, [&](int m) { affinities[n][m] *= damping[m] * damping[n] * mass[n]; });
    });
}

// Standardises the task's Gram matrix in place, and fills `affinities` and `mass`.
__device__ inline Graph build_graph(const Task& task, const float* shots, Rows affinities, float* mass,
                                    Arena arena) {
    const Rows gram{task.gram, task.stride};
    const int examples = task.examples, size = task.size;
    float *shares = arena.vector(), *to_centre = arena.vector();
    by_thread(0, task.stride,
              [&](int n) { shares[n] = n < examples ? 1 / (task.classes * shots[task.targets[n]]) : 0; });
    by_warp(1, [&](int) { multiply(shares, task.gram, task.stride, to_centre); });
    const float centre_square = sum_over(0, examples, [&](int n) { return shares[n] * to_centre[n]; });
    const float centre_error = sum_over(0, examples, [&](int n) { return shares[n] * shares[n]; });
    const float variance = fmaxf((1 - centre_square) / (1 - centre_error), MIN_VARIANCE);

    by_warp(task.stride, [&](int n) {
        const float copies = sum_over(0, task.stride, [&](int m) {
            const float like = likeness(gram[n][m], variance);
            affinities[n][m] = 1 - like;
            gram[n][m] = (gram[n][m] - to_centre[m] - (to_centre[n] - centre_square)) / variance;
            return task.is_query(m) ? like : 0;
        });
        store(&mass[n], task.is_query(n) ? 1 / copies : task.classes * shares[n]);
    });
    const auto total = [&](const float* values) {
        return sum_over(examples, size, [&](int n) { return values[n]; });
    };
    const float count = total(mass);

    float *pairs = arena.vector(), *products = arena.vector();
    by_warp(task.queries(), [&](int query) {
        const int n = examples + query;
        const auto pair = [&](int m) { return mass[n] * mass[m] * affinities[n][m]; };
        store(&pairs[n], sum_over(examples, size, pair));
        const float lean = (to_centre[n] - centre_square) / variance;  // undoes the centring of one side
        store(&products[n], sum_over(examples, size, [&](int m) { return pair(m) * (gram[n][m] + lean); }));
    });
    const float shift = total(products) / (total(pairs) + FLOOR);

    const Rows means = arena.rows(), dots = arena.rows();
    class_means(task, means);
    const float within = variance_within(task, means, shots, dots, arena);
    float* offsets = shares;
    by_thread(0, size, [&](int n) {
        if (n < examples) offsets[n] = within * (shares[n] - centre_error);
        else mass[n] *= fminf(1, MAX_MASS_PER_CLASS * task.classes / count);
    });
    weigh_affinities(task, affinities, mass, offsets, arena);
    return {affinities.values, mass, within, count, shift};
}
