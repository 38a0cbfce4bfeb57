// Storing experience as a network explores. The records mirror exploration.py.

struct Exploration {
    const float *draws, *scales;
    float *inputs, *following, *samples, *rewards, *endings;
    long long steps, lanes, outputs;
};

// Where a lane's numbers for one step go.
struct Place {
    long long genome, step, lane;

    __device__ float& in(const Exploration& exploration, float* table, int width, int i) const {
        return table[((genome * exploration.steps + step) * width + i) * exploration.lanes + lane];
    }
};

template <class Values>
__device__ void store_inputs(const Exploration& exploration, const Values& values, Place at, float* table) {
    for (int i = 0; i < OBSERVATION_SIZE; ++i) at.in(exploration, table, OBSERVATION_SIZE, i) = values[i];
}

template <class Values>
__device__ void add_noise(const Exploration& exploration, const Network& network, const Values& values, Place at) {
    Values::wait();  // the memory holds the outputs without their noise
    for (int i = Values::rank(); i < exploration.outputs; i += Values::size()) {
        const float draw = exploration.draws[(at.step * exploration.outputs + i) * exploration.lanes + at.lane];
        float& output = values[network.output_points[i]];
        output += exploration.scales[at.genome * exploration.outputs + i] * draw;
        at.in(exploration, exploration.samples, exploration.outputs, i) = output;
    }
    Values::wait();
}

#if MASKED
__device__ void store_mask(const Exploration& exploration, Place at, const float* mask) {
    for (int i = 0; i < MASK_SIZE; ++i)
        if (mask[i] == 0.0f) at.in(exploration, exploration.samples, MASK_SIZE, i) = -INFINITY;
}
#endif

__device__ void store_reward(const Exploration& exploration, Place at, double reward, int ending) {
    at.in(exploration, exploration.rewards, 1, 0) = reward;
    at.in(exploration, exploration.endings, 1, 0) = ending;
}
