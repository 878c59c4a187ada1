// The twin of prior.py: class proportions and first weights, with no assumption of equal classes.

// The state of label propagation. Once it starts, the examples' columns of `labels` are zero.
struct Guess {
    Rows labels, votes;
    float* counts;

    __device__ float crowd(int k, int n) const { return logf(1 + fmaxf(counts[k] - labels[k][n], 0)); }
};

// The weight of TIM's logits in the answer, and the variance within classes that they are corrected for.
struct Prior {
    float gain, within;
};

__device__ inline float skew(const float* counts, int classes) {
    const float total = sum_over(0, classes, [&](int k) { return counts[k] + 1; });
    const float divergence = sum_over(0, classes, [&](int k) {
        const float share = (counts[k] + 1) / total;
        return share * logf(share * classes);
    });
    return sqrtf(divergence / logf(classes) + 1e-4f);
}

// `shots` is the classes' harmonic mean. `anchors` is scratch space.
__device__ inline void propagate(const Task& task, const Graph& graph, Rows ridge, float shots, Rows anchors,
                                 const Guess& guess) {
    const int classes = task.classes, stride = task.stride;
    const Rows labels = guess.labels, votes = guess.votes;
    by_warp(classes, [&](int k) { by_lane(0, stride, [&](int n) { labels[k][n] = task.onehot(k, n); }); });
    by_warp(classes, [&](int k) { multiply(labels[k], graph.affinities, stride, anchors[k]); });
    by_warp(classes, [&](int k) {
        by_lane(0, task.size, [&](int n) {
            anchors[k][n] = shots * (fitted::neighbour_pull * anchors[k][n] + fitted::ridge_pull * ridge[k][n]);
            labels[k][n] = task.is_query(n) ? 1.0f / classes : 0;
        });
    });

    for (int step = 0;; ++step) {
        by_warp(classes, [&](int k) {
            multiply(labels[k], graph.affinities, stride, votes[k]);
            store(&guess.counts[k],
                  sum_over(0, task.size, [&](int n) { return labels[k][n] * graph.mass[n]; }));
        });
        if (step == STEPS) return;
        const float uneven = graph.shift + (1 - 1 / shots) * skew(guess.counts, classes);
        const float crowding = 1 - fitted::balancing * sqrtf(shots) / (1 + expf(fitted::gate_sharpness * uneven));
        const float pull = fitted::neighbour_pull / sqrtf(shots);
        by_thread(task.examples, task.size, [&](int n) {
            softmax(classes, labels, n,
                    [&](int k) { return anchors[k][n] + pull * votes[k][n] + crowding * guess.crowd(k, n); });
        });
    }
}

// Standardises the task, and fills TIM's first `weights`, its `prior`, and the `bias` of the answer's logits.
// `scratch` holds two matrices.
__device__ inline Prior estimate_prior(const Task& task, float* scratch, Rows weights, float* prior, Rows bias,
                                       Arena arena) {
    const int classes = task.classes, stride = task.stride;
    const Rows affinities{scratch, stride}, system{scratch + stride * stride, stride};
    float *shots = arena.vector(), *mass = arena.vector();
    by_warp(classes, [&](int k) { store(&shots[k], count_shots(task, k)); });
    const Graph graph = build_graph(task, shots, affinities, mass, arena);
    const Rows ridge = arena.rows();
    ridge_scores(task, shots, graph.within, system, ridge, arena);
    const Guess guess{weights, arena.rows(), arena.vector()};
    propagate(task, graph, ridge, classes / sum_over(0, classes, [&](int k) { return 1 / shots[k]; }), bias, guess);

    float largest = 0;
    for (int k = 0; k < classes; ++k) largest = fmaxf(largest, guess.counts[k]);
    const float dominance = largest * fmaxf(1 / (MAX_MASS_PER_CLASS * classes) - 1 / graph.count, 0);
    const float trust = (graph.count - 1) / (graph.count - 1 + fitted::half_trust) * (1 - dominance);
    const float scale = fitted::logit_scale / (1 + fitted::softening * trust);
    by_thread(task.examples, task.size, [&](int n) {
        for (int k = 0; k < classes; ++k) {
            const float evidence = fitted::tim_weight * fitted::neighbour_pull * guess.votes[k][n] -
                                   fitted::rare_class_boost / sqrtf(classes) * guess.crowd(k, n);
            bias[k][n] = scale * (ridge[k][n] + trust * evidence);
        }
    });
    float* sizes = arena.vector();
    by_warp(classes, [&](int k) {
        const float size = shots[k] + guess.counts[k];
        store(&sizes[k], size);
        store(&prior[k], 1 + sum_over(0, task.size, [&](int n) { return guess.labels[k][n]; }));
        by_lane(0, task.size,
                [&](int n) { weights[k][n] = (task.onehot(k, n) + guess.labels[k][n] * mass[n]) / size; });
    });
    return {scale * trust * fitted::tim_weight, variance_within(task, weights, sizes, guess.votes, arena)};
}
