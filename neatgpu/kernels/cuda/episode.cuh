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
    float* constants;
    const float* noise;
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

__device__ float* constants_of(const Episodes& episodes, long long episode) {
    return episodes.constants + episode * CONSTANT_SIZE;
}

#if MASKED
// Chooses again among the options that the mask allows, or the first if it allows none.
template <class Values>
__device__ void choose_allowed(const Head* heads, const Outputs<Values>& outputs, const float* mask, float* action) {
    for (int i = 0; i < ACTION_SIZE; ++i) {
        int best = -1;
        float highest = 0.0f;
        for (int option = 0; option < heads[i].count; ++option) {
            const float output = outputs[heads[i].first + option];
            if (mask[heads[i].first + option] != 0.0f && (best < 0 || outranks(output, highest)))
                best = option, highest = output;
        }
        action[i] = (float)heads[i].centre + max(best, 0);
    }
}
#endif

struct Step {
    float reward;
    bool terminated;
};

__device__ Step step_physics(const Episodes& episodes, long long episode, int step, float* state, float* action) {
    // A copy, since the user's step may write to it.
    float noise[NOISE_SIZE ? NOISE_SIZE : 1], results[2];
    for (int i = 0; i < NOISE_SIZE; ++i) noise[i] = episodes.noise[(episode * episodes.max_steps + step) * NOISE_SIZE + i];
#if PACED
    keep_pace();
#endif
    user_step(state, constants_of(episodes, episode), action, noise, results);
    return {results[0], results[1] != 0.0f};
}

__device__ double score_of(float* state, float* constants, double total, int steps) {
#if SCORED
    float tally[2] = {(float)total, (float)steps}, score;
    user_score(state, constants, tally, &score);
    return score;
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
