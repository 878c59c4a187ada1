// The twin of prior.py: class proportions and first weights, with no assumption of equal classes.

// The state of label propagation. Once it starts, the examples' columns of `labels` are zero.
struct Guess {
    Rows labels, anchors, votes;
    float* counts;
    float query_pull, crowding;

    __device__ float crowd(int k, int n) const {
        return logf(fmaxf(counts[k] - labels[k][n], 0) + PSEUDO_COUNT);
    }
    __device__ float score(int k, int n) const {
        return anchors[k][n] + query_pull * votes[k][n] + crowding * crowd(k, n);
    }
};

__device__ inline float skew(const float* counts, int classes) {
    const float total = sum_over(0, classes, [&](int k) { return counts[k] + PSEUDO_COUNT; });
    const float divergence = sum_over(0, classes, [&](int k) {
        const float share = (counts[k] + PSEUDO_COUNT) / total;
        return share * logf(share * classes);
    });
    return sqrtf(divergence / logf(classes) + 1e-4f);
}

__device__ inline void propagate(const Task& task, const Graph& graph, Rows ridge, const Settings& settings,
                                 Guess& guess) {
    const int classes = task.classes, stride = task.stride;
    const Rows labels = guess.labels, anchors = guess.anchors, votes = guess.votes;
    by_warp(classes, [&](int k) { by_lane(0, stride, [&](int n) { labels[k][n] = task.onehot(k, n); }); });
    by_warp(classes, [&](int k) { multiply(labels[k], graph.links, stride, anchors[k]); });
    by_warp(classes, [&](int k) {
        by_lane(0, task.size, [&](int n) {
            anchors[k][n] = fitted::example_pull * anchors[k][n] + settings.ridge_pull * ridge[k][n];
            labels[k][n] = task.is_query(n) ? 1.0f / classes : 0;
        });
    });

    const float evidence = settings.shift_evidence * graph.shift + fitted::lean * graph.lean;
    for (int step = 0;; ++step) {
        by_warp(classes, [&](int k) {
            multiply(labels[k], graph.links, stride, votes[k]);
            store(&guess.counts[k],
                  sum_over(0, task.size, [&](int n) { return labels[k][n] * graph.mass[n]; }));
        });
        const float evenness =
            1 / (1 + expf(evidence + settings.skew_evidence * skew(guess.counts, classes)));
        guess.crowding = fitted::crowding - settings.balancing * evenness;
        if (step == STEPS) return;
        by_thread(task.examples, task.size, [&](int n) {
            softmax(classes, votes, n, [&](int k) { return (0.5f + step / STEPS) * guess.score(k, n); });
            for (int k = 0; k < classes; ++k)
                labels[k][n] = INERTIA * labels[k][n] + (1 - INERTIA) * votes[k][n];
        });
    }
}

__device__ inline float trust_in_others(const float* counts, int classes, float query_mass) {
    const float others = (query_mass - 1) * (query_mass - 1);
    float largest = 0;
    for (int k = 0; k < classes; ++k) largest = fmaxf(largest, counts[k] / LARGE_CLASS);
    const float fading = 1 + largest * largest * largest * largest;
    return others / (others + fitted::half_trust_queries * fitted::half_trust_queries) / fading;
}

// Standardises the task, and fills TIM's first `weights` and its `prior`. `scratch` holds two matrices.
// The answer's logits are TIM's times the returned gain, plus `bias`.
__device__ inline float estimate_prior(const Task& task, const Settings& settings, float* scratch,
                                       Rows weights, float* prior, Rows bias, Arena arena) {
    const int classes = task.classes, stride = task.stride;
    const Rows links{scratch, stride}, system{scratch + stride * stride, stride};
    float *shots = arena.vector(), *mass = arena.vector();
    by_warp(classes, [&](int k) { store(&shots[k], count_shots(task, k)); });
    const Graph graph = build_graph(task, shots, links, mass, arena);
    const Rows ridge = arena.rows();
    ridge_scores(task, shots, settings.small_class_boost, system, ridge, arena);
    Guess guess{weights, bias, arena.rows(), arena.vector(), settings.query_pull};
    propagate(task, graph, ridge, settings, guess);

    const float trust = trust_in_others(guess.counts, classes, graph.query_mass);
    const float sharpness = trust * fitted::together_sharpness + (1 - trust) * fitted::alone_sharpness;
    by_thread(task.examples, task.size, [&](int n) {
        for (int k = 0; k < classes; ++k) {
            const float together =
                fitted::propagation_weight * guess.score(k, n) + settings.ridge_weight * ridge[k][n] +
                settings.vote_weight * guess.votes[k][n] - settings.rare_class_boost * guess.crowd(k, n);
            bias[k][n] =
                sharpness * (trust * together + (1 - trust) * fitted::ridge_weight_alone * ridge[k][n]);
        }
    });
    by_warp(classes, [&](int k) {
        store(&prior[k], PSEUDO_COUNT + sum_over(0, task.size, [&](int n) { return guess.labels[k][n]; }));
        by_lane(0, task.size, [&](int n) {
            weights[k][n] = (task.onehot(k, n) + guess.labels[k][n] * mass[n]) / (shots[k] + guess.counts[k]);
        });
    });
    return sharpness * trust;
}
