// The twin of prototypes.py. Weights are coefficients over the task's images.

__device__ inline float count_shots(const Task& task, int k) {
    return sum_over(0, task.examples, [&](int n) { return task.onehot(k, n); });
}

__device__ inline void class_means(const Task& task, Rows weights) {
    by_warp(task.classes, [&](int k) {
        const float shots = count_shots(task, k);
        by_lane(0, task.stride, [&](int n) { weights[k][n] = task.onehot(k, n) / shots; });
    });
}

// Each weight's dot products with the images, and its squared length.
__device__ inline void measure(const Task& task, Rows weights, Rows dots, float* squares) {
    by_warp(task.classes,
            [&](int k) { store(&squares[k], multiply(weights[k], task.gram, task.stride, dots[k])); });
}

// The paper's first weights: class means, refined by queries shifted onto the support.
__device__ inline void estimate_prototypes(const Task& task, Rows weights, Arena arena) {
    const Rows shares = arena.rows(), joined = arena.rows();
    float *shift = arena.vector(), *shift_dots = arena.vector(), *shift_square = arena.vector();
    float *squares = arena.vector(), *offsets = arena.vector();

    class_means(task, weights);
    by_thread(0, task.stride, [&](int n) {
        shift[n] = n < task.examples ? 1.0f / task.examples : n < task.size ? -1.0f / task.queries() : 0;
    });
    by_warp(task.classes + 1, [&](int k) {
        const bool mean = k < task.classes;
        const float square =
            multiply(mean ? weights[k] : shift, task.gram, task.stride, mean ? shares[k] : shift_dots);
        store(mean ? &squares[k] : shift_square, square);
    });
    by_warp(task.classes, [&](int k) {
        store(&offsets[k], sum_over(0, task.size, [&](int n) { return shares[k][n] * shift[n]; }));
    });
    by_thread(0, task.size, [&](int n) {
        const bool moved = n >= task.examples;
        const float length = moved ? sqrtf(fmaxf(1 + 2 * shift_dots[n] + *shift_square, TINY)) : 1;
        float best = -INFINITY;
        for (int k = 0; k < task.classes; ++k) {
            const float dot = shares[k][n] + (moved ? offsets[k] : 0);
            best = fmaxf(best, shares[k][n] = dot / length / sqrtf(fmaxf(squares[k], TINY)));
        }
        for (int k = 0; k < task.classes; ++k) joined[k][n] = shares[k][n] == best;
        softmax(task.classes, shares, n, [&](int k) { return SCALE * shares[k][n]; });
    });
    by_warp(task.classes, [&](int k) {
        const auto share = [&](int n) { return shares[k][n] * joined[k][n]; };
        const float count = sum_over(0, task.size, [&](int n) { return joined[k][n]; });
        const float moved = sum_over(task.examples, task.size, share);
        if (count > 0)
            by_lane(0, task.size, [&](int n) { weights[k][n] = (share(n) + moved * shift[n]) / count; });
    });
}
