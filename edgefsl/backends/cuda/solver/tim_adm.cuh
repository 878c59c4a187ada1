// The twin of tim_adm.py. `prior` (K,) holds the class proportions that the queries are pulled toward.

__device__ inline void tim_adm(const Task& task, Rows weights, const float* prior, float scale,
                               int iterations, float tolerance, Arena arena) {
    const Rows p = arena.rows(), q = arena.rows();
    float *squares = arena.vector(), *pulls = arena.vector();
    const float query_weight = float(task.examples) / task.queries();
    const auto importance = [&](int n) { return n < task.examples ? SUPPORT_WEIGHT : query_weight; };

    for (int iteration = 0; iteration < iterations; ++iteration) {
        measure(task, weights, q, squares);
        const bool moving = any_thread(0, task.size, [&](int n) {
            softmax(task.classes, q, n, [&](int k) { return scale * (q[k][n] - squares[k] / 2); });
            bool moved = iteration == 0;
            for (int k = 0; k < task.classes; ++k) {
                moved = moved || fabsf(q[k][n] - p[k][n]) >= tolerance;
                p[k][n] = q[k][n];
                q[k][n] = powf(p[k][n], SHARPENING);
            }
            return moved && n >= task.examples;
        });
        if (!moving) break;

        by_warp(task.classes, [&](int k) {
            const float mass = sum_over(task.examples, task.size, [&](int n) { return q[k][n]; });
            store(&pulls[k], sqrtf(prior[k] / (mass + TINY)));
        });
        by_thread(0, task.size, [&](int n) {
            float total = 0;
            for (int k = 0; k < task.classes; ++k) total += q[k][n] *= pulls[k];
            for (int k = 0; k < task.classes; ++k)
                q[k][n] = n < task.examples ? task.onehot(k, n) : q[k][n] / total;
        });
        by_warp(task.classes, [&](int k) {
            const float kept = sum_over(0, task.size, [&](int n) { return p[k][n] * importance(n); });
            const float total = sum_over(0, task.size, [&](int n) { return q[k][n] * importance(n); });
            by_lane(0, task.size, [&](int n) {
                weights[k][n] = ((q[k][n] - p[k][n]) * importance(n) + weights[k][n] * kept) / total;
            });
        });
    }
}
