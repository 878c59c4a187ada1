// The twin of prior.py: class proportions and first weights, with no assumption of equal classes.

// The state of label propagation. Once it starts, the examples' columns of `labels` are zero.
struct Guess {
    Rows labels, anchors, votes;
    float* counts;
    float scarcity, crowding;

    __device__ float crowd(int k, int n) const { return logf(1 + fmaxf(counts[k] - labels[k][n], 0)); }
    __device__ float logit(int k, int n) const {
        return anchors[k][n] + fitted::query_pull * scarcity * votes[k][n] + crowding * crowd(k, n);
    }
};

__device__ inline float skew(const float* counts, int classes) {
    const float total = sum_over(0, classes, [&](int k) { return counts[k] + 1; });
    const float divergence = sum_over(0, classes, [&](int k) {
        const float share = (counts[k] + 1) / total;
        return share * logf(share * classes);
    });
    return sqrtf(divergence / logf(classes) + 1e-4f);
}

__device__ inline void propagate(const Task& task, const Graph& graph, Rows ridge, Guess& guess) {
    const int classes = task.classes, stride = task.stride;
    const Rows labels = guess.labels, anchors = guess.anchors, votes = guess.votes;
    by_warp(classes, [&](int k) { by_lane(0, stride, [&](int n) { labels[k][n] = task.onehot(k, n); }); });
    by_warp(classes, [&](int k) { multiply(labels[k], graph.affinities, stride, anchors[k]); });
    by_warp(classes, [&](int k) {
        by_lane(0, task.size, [&](int n) {
            anchors[k][n] *= fitted::example_pull;
            anchors[k][n] += fitted::ridge_pull * (1 - guess.scarcity) * ridge[k][n];
            labels[k][n] = task.is_query(n) ? 1.0f / classes : 0;
        });
    });

    for (int step = 0;; ++step) {
        by_warp(classes, [&](int k) {
            multiply(labels[k], graph.affinities, stride, votes[k]);
            store(&guess.counts[k],
                  sum_over(0, task.size, [&](int n) { return labels[k][n] * graph.mass[n]; }));
        });
        const float uneven =
            fitted::shift_gate * graph.shift + fitted::skew_gate * skew(guess.counts, classes);
        guess.crowding = fitted::crowding - fitted::balancing * (1 - 1.0f / classes) / (1 + expf(uneven));
        if (step == STEPS) return;
        by_thread(task.examples, task.size, [&](int n) {
            softmax(classes, votes, n, [&](int k) { return guess.logit(k, n); });
            for (int k = 0; k < classes; ++k)
                labels[k][n] = INERTIA * labels[k][n] + (1 - INERTIA) * votes[k][n];
        });
    }
}

// Standardises the task, and fills TIM's first `weights` and its `prior`. `scratch` holds two matrices.
// The answer's logits are TIM's times the returned gain, plus `bias`.
__device__ inline float estimate_prior(const Task& task, float* scratch, Rows weights, float* prior, Rows bias,
                                       Arena arena) {
    const int classes = task.classes, stride = task.stride;
    const Rows affinities{scratch, stride}, system{scratch + stride * stride, stride};
    float *shots = arena.vector(), *mass = arena.vector();
    by_warp(classes, [&](int k) { store(&shots[k], count_shots(task, k)); });
    const float scarcity = sum_over(0, classes, [&](int k) { return 1 / shots[k]; }) / classes;
    const Graph graph = build_graph(task, shots, affinities, mass, arena);
    const Rows ridge = arena.rows();
    ridge_scores(task, shots, system, ridge, arena);
    Guess guess{weights, bias, arena.rows(), arena.vector(), scarcity};
    propagate(task, graph, ridge, guess);

    const float others = (graph.count - 1) * (graph.count - 1);
    const float excess = fmaxf(1 / (MAX_MASS_PER_CLASS * classes) - 1 / graph.count, 0);
    float largest = 0;
    for (int k = 0; k < classes; ++k) largest = fmaxf(largest, guess.counts[k]);
    const float dominance = 2 * excess * largest, fading = 1 + dominance * dominance * dominance * dominance;
    const float trust = others / (others + fitted::half_trust * fitted::half_trust) / fading;
    by_thread(task.examples, task.size, [&](int n) {
        for (int k = 0; k < classes; ++k) {
            const float logit = fitted::propagation_weight * guess.logit(k, n) +
                                fitted::vote_weight * (1 - scarcity) * guess.votes[k][n] -
                                fitted::rare_class_boost / sqrtf(classes) * guess.crowd(k, n);
            bias[k][n] = trust * logit + (1 - trust) * fitted::ridge_scale * ridge[k][n];
        }
    });
    by_warp(classes, [&](int k) {
        store(&prior[k], 1 + sum_over(0, task.size, [&](int n) { return guess.labels[k][n]; }));
        by_lane(0, task.size, [&](int n) {
            weights[k][n] = (task.onehot(k, n) + guess.labels[k][n] * mass[n]) / (shots[k] + guess.counts[k]);
        });
    });
    return trust * fitted::tim_weight;
}
