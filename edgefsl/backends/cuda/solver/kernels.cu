// TIM-ADM for a batch of tasks: a block a task, and every iteration in one launch.

#include "constants.h"  // written by source.py, from the NumPy twin's own constants

#include "block.cuh"
#include "gram.cuh"

#include "prototypes.cuh"
#include "tim_adm.cuh"

#include "graph.cuh"
#include "ridge.cuh"
#include "prior.cuh"

extern __shared__ float4 shared_memory[];

// Writes `probabilities` (B, Q, K). `matrices` (B, MATRICES, stride, stride) holds each task's Gram matrix,
// then its scratch space. All tasks share `targets` (S,).
extern "C" __global__ void __launch_bounds__(THREADS)
    solve_tasks(float* matrices, const int* targets, float* probabilities, int classes, int examples,
                int size, int stride, int iterations, float tolerance, int estimates_prior) {
    float* gram = matrices + size_t(blockIdx.x) * MATRICES * stride * stride;
    Arena arena{reinterpret_cast<float*>(shared_memory), classes, stride};
    int* near_targets = reinterpret_cast<int*>(arena.vector());  // `targets` lies in the host's memory
    by_thread(0, examples, [&](int n) { near_targets[n] = targets[n]; });
    const Task task{classes, examples, size, stride, near_targets, gram};
    const Rows weights = arena.rows(), bias = arena.rows();
    float* prior = arena.vector();

    float scale = SCALE;
    Prior estimate{1, 0};
    if (estimates_prior) {
        scale = STANDARD_SCALE;
        estimate = estimate_prior(task, gram + stride * stride, weights, prior, bias, arena);
    } else {
        by_warp(classes, [&](int k) {
            store(&prior[k], 1);
            by_lane(0, size, [&](int n) { bias[k][n] = 0; });
        });
        estimate_prototypes(task, weights, arena);
    }
    tim_adm(task, weights, prior, scale, iterations, tolerance, arena);

    const Rows scores = arena.rows();
    float* squares = arena.vector();
    by_warp(classes, [&](int k) {
        const float noise = fminf(sum_over(0, size, [&](int n) { return weights[k][n] * weights[k][n]; }), 1);
        store(&squares[k], multiply(weights[k], gram, stride, scores[k]) - estimate.within * noise);
    });
    probabilities += size_t(blockIdx.x) * task.queries() * classes;
    by_thread(examples, size, [&](int n) {
        softmax(classes, scores, n,
                [&](int k) { return estimate.gain * scale * (scores[k][n] - squares[k] / 2) + bias[k][n]; });
    });
    by_thread(0, task.queries() * classes,
              [&](int entry) { probabilities[entry] = scores[entry % classes][examples + entry / classes]; });
}
