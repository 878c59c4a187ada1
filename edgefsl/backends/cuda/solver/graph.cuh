// The twin of graph.py. The matrices are symmetric until the last step, so a warp sums a row for a column.

struct Graph {
    const float* affinities;  // A (stride, stride): how much a row's label counts for a column
    const float* mass;        // m (stride,): an image's weight; a query's is shared among its near-duplicates
    float count, shift;
};

__device__ inline float likeness(float cosine, float variance) {
    const float apart = (1 - cosine) / (NEAR_DUPLICATE * variance);
    return expf(-fminf(apart * apart, 30));
}

// Turns `affinities` from how distinct two images are into how much one's label counts for the other.
__device__ inline void weigh_affinities(const Task& task, Rows affinities, const float* mass, Arena arena) {
    const Rows gram{task.gram, task.stride};
    float *inverse_lengths = arena.vector(), *damping = arena.vector();
    by_thread(0, task.stride, [&](int n) { inverse_lengths[n] = 1 / sqrtf(fmaxf(gram[n][n], FLOOR)); });
    by_warp(task.stride, [&](int n) {
        const float degree = sum_over(0, task.stride, [&](int m) {
            const float cosine = fminf(gram[n][m] * inverse_lengths[n] * inverse_lengths[m], 1);
            affinities[n][m] *= expf(fitted::affinity_sharpness * cosine);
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
        store(&products[n], sum_over(examples, size, [&](int m) { return pair(m) * gram[n][m]; }));
    });
    const float shift = total(products) / (total(pairs) + FLOOR) / centre_error - 1;

    by_thread(examples, size, [&](int n) { mass[n] *= fminf(1, MAX_MASS_PER_CLASS * task.classes / count); });
    weigh_affinities(task, affinities, mass, arena);
    return {affinities.values, mass, count, shift};
}
