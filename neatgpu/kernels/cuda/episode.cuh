// What the kernels that play a compiled environment share. The records mirror episodes.py.

struct Head {
    int kind, first, count;
    double centre, radius, low, high;
};

struct Codec {
    const double* mean;
    const double* scale;
    double limit;
    const Head* heads;
};

struct Episodes {
    const double* starts;
    float* noise;
    long long max_steps, track_observations;
};

// The codec in float32, where the compiler can keep it in registers.
struct Encoder {
    float mean[OBSERVATION_SIZE], scale[OBSERVATION_SIZE], limit;

    __device__ Encoder(const Codec& codec) : limit(codec.limit) {
        for (int i = 0; i < OBSERVATION_SIZE; ++i) mean[i] = codec.mean[i], scale[i] = codec.scale[i];
    }

    template <class Values>
    __device__ void write_inputs(const float* observation, const Values& values) const {
        for (int i = 0; i < OBSERVATION_SIZE; ++i) {
            const float scaled = (observation[i] - mean[i]) * scale[i];
            values[i] = fabsf(scaled) > limit ? copysignf(limit, scaled) : scaled;
        }
    }
};

__device__ void add_moments(const Codec& codec, const float* observation, double* moments) {
    for (int i = 0; i < OBSERVATION_SIZE; ++i) {
        const double offset = observation[i] - codec.mean[i];
        moments[i] += offset;
        moments[OBSERVATION_SIZE + i] += offset * offset;
    }
}

// Clears `healthy` if an output is not finite.
template <class Values>
__device__ float decode(const Head& head, const Network& network, const Values& values, bool& healthy) {
    const int* points = network.output_points + head.first;
    float highest = values[points[0]];
    healthy &= isfinite(highest);
    if (DISCRETE || head.kind == CHOICE) {
        int best = 0;
#pragma unroll 1
        for (int option = 1; option < head.count; ++option) {
            const float output = values[points[option]];
            healthy &= isfinite(output);
            if (output > highest) best = option, highest = output;
        }
        return (float)head.centre + best;
    }
    const bool unit_range = network.neurons[points[0] - network.inputs].activation < UNIT_RANGE_CODES;
    const float signal = !isfinite(highest) ? 0.0f : unit_range ? 2.0f * highest - 1.0f : highest;
    if (head.kind == SWITCH) return signal > 0.0f;
    return fminf(fmaxf((float)head.centre + (float)head.radius * signal, head.low), head.high);
}

__device__ auto step_physics(float* state, float* action, float* noise) {
#if DISCRETE
    const float chosen = action[0];
#else
    float* chosen = action;
#endif
#if NOISY
    return user_step(state, chosen, noise);
#else
    return user_step(state, chosen);
#endif
}

__device__ float* noise_at(const Episodes& episodes, long long episode, int step) {
    return episodes.noise + (episode * episodes.max_steps + step) * NOISE_SIZE;
}

__device__ double score_of(float* state, double total, int steps) {
#if SCORED
    return user_score(state, (float)total, (float)steps);
#else
    return total;
#endif
}

template <class Values>
__device__ void begin(
    const Network& network, const Values& values, const Episodes& episodes, long long episode, float* state) {
    for (int i = 0; i < STATE_SIZE; ++i) state[i] = episodes.starts[episode * STATE_SIZE + i];
    for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size())
        values[network.memory_start() + slot] = 0.0f;
}
