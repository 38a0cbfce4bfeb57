// One update of every network's parameters, as in cpu/descent.py. A warp does one network.
// The records mirror updates.py, and the arithmetic is compiled from update_rules.py.

struct Rule {
    double rate, weight_decay, clip, momentum, beta2, epsilon;
    long long adaptive;
};

struct Descent {
    float *parameters, *mean, *square;
    long long* counts;
    const long long* offsets;  // (parts, genomes + 1)
    long long parts;
};

template <class Visit>
__device__ void for_own_parameters(const Descent& descent, Visit visit) {
    for (int part = 0; part < descent.parts; ++part) {
        const long long* own = descent.offsets + part * (gridDim.x + 1LL) + blockIdx.x;
        for (long long i = own[0] + threadIdx.x; i < own[1]; i += WARP) visit(i);
    }
}

extern "C" __global__ void descend(Descent descent, Rule rule, const float* gradient, const bool* active) {
    float squares = 0.0f;
    for_own_parameters(descent, [&](long long i) { squares += gradient[i] * gradient[i]; });
    const long long count = descent.counts[blockIdx.x] + 1;
    const float norm = sqrtf(warp_total(squares));
    if (!isfinite(norm) || !active[blockIdx.x]) return;
    __syncwarp();  // every lane has read the count
    if (threadIdx.x == 0) descent.counts[blockIdx.x] = count;

    const float clipping = fminf(rule.clip / (norm + 1e-6), 1.0f), momentum = rule.momentum, beta2 = rule.beta2;
    const float mean_share = 1.0 - rule.momentum, square_share = 1.0 - rule.beta2;
    const float mean_scale = bias_correction(rule.momentum, (double)count);
    const float square_scale = bias_correction(rule.beta2, (double)count);
    for_own_parameters(descent, [&](long long i) {
        const float decayed = clipping * gradient[i] + (float)rule.weight_decay * descent.parameters[i];
        float direction;
        if (rule.adaptive) {
            const float mean = descent.mean[i] = first_moment(descent.mean[i], decayed, momentum, mean_share);
            const float square = descent.square[i] = second_moment(descent.square[i], decayed, beta2, square_share);
            direction = adam_direction(mean, square, mean_scale, square_scale, (float)rule.epsilon);
        } else {
            const float moment = descent.mean[i] = velocity(descent.mean[i], decayed, momentum);
            direction = nesterov_direction(decayed, moment, momentum);
        }
        const float updated = descent.parameters[i] - (float)rule.rate * direction;
        if (isfinite(updated)) descent.parameters[i] = updated;
    });
}
