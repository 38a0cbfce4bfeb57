// The parts of one step in a compiled environment. The records mirror episodes.py.

struct Codec {
    const double *mean, *scale, *limit;
    const Head* heads;
    long long rows;

    __device__ Codec of(long long genome) const {
        const long long row = rows > 1 ? genome : 0;
        return {mean + row * OBSERVATION_SIZE, scale + row * OBSERVATION_SIZE, limit + row, heads, 1};
    }
};

struct Episodes {
    const double* starts;
    float* noise;
    long long count, max_steps, track_observations;
};

// The codec in float32, where the compiler can keep it in registers.
struct Encoder {
    float mean[OBSERVATION_SIZE], scale[OBSERVATION_SIZE], limit;

    __device__ Encoder(const Codec& codec) : limit(*codec.limit) {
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

// A network's outputs among its values, as the decoder reads them.
template <class Values>
struct Outputs {
    const Network& network;
    const Values& values;

    __device__ float operator[](int i) const { return values[network.output_points[i]]; }
    __device__ bool unit_range(int i) const {
        return network.neurons[network.output_points[i] - network.inputs].activation < UNIT_RANGE_CODES;
    }
};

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
