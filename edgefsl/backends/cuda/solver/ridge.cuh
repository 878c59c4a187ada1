// The twin of ridge.py's `ridge_scores`, on a task that `build_graph` has standardised.

// Solves `system` (S, S) for each row of `sides` in place, by Gauss-Jordan elimination. The system is
// positive definite, so it needs no pivoting. A step only reads its pivot's row and column.
__device__ inline void eliminate(const Task& task, Rows system, Rows sides) {
    const int examples = task.examples;
    for (int pivot = 0; pivot < examples; ++pivot) {
        const int later = examples - pivot - 1, width = later + task.classes;
        const auto entry = [&](int row, int column) -> float& {
            return column < later ? system[row][pivot + 1 + column] : sides[column - later][row];
        };
        by_thread(0, examples * width, [&](int index) {
            const int row = index / width, column = index % width;
            if (row != pivot)
                entry(row, column) -= system[row][pivot] / system[pivot][pivot] * entry(pivot, column);
        });
    }
    by_warp(task.classes, [&](int k) { by_lane(0, examples, [&](int n) { sides[k][n] /= system[n][n]; }); });
}

__device__ inline void ridge_scores(const Task& task, const float* shots, float within, Rows system,
                                    Rows scores, Arena arena) {
    const Rows coefficients = arena.rows(), gram{task.gram, task.stride};
    by_warp(task.examples, [&](int n) {
        by_lane(0, task.examples,
                [&](int m) { system[n][m] = gram[n][m] + fitted::ridge_penalty * (n == m); });
    });
    by_warp(task.classes, [&](int k) {
        by_lane(0, task.stride, [&](int n) {
            coefficients[k][n] = n < task.examples ? task.onehot(k, n) - 1.0f / task.classes : 0;
        });
    });
    eliminate(task, system, coefficients);
    by_warp(task.classes, [&](int k) { multiply(coefficients[k], task.gram, task.stride, scores[k]); });
    const float boost = fitted::small_class_boost / (1 - 1.0f / task.classes) * (1 + within);
    by_warp(task.classes, [&](int k) {
        by_lane(0, task.size, [&](int n) { scores[k][n] += boost / sqrtf(1 + shots[k]); });
    });
}
