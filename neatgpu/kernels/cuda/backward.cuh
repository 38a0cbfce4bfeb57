// One step of one network on a warp's rows, forward with a record of the slopes, and back. As cpu/backward.py.

using Column = Strided<WARP>;  // one lane's, of a table that is (points, WARP)

struct Tile {
    Column values;
    Column adjoints;  // the derivative of the loss by each value
    Column slopes;    // of each neuron's activation
};

// Adds sums over the rows to an array, from its last element to its first. Each lane holds one sum until there is a
// full line of them to write, so that the warp seldom waits for global memory.
struct Collector {
    float* sums;
    int count;
    float held = 0.0f;

    __device__ void add(int i, float value) {
        const float total = warp_total(value);
        if (i % WARP == threadIdx.x) held = total;
        if (i % WARP == 0 && i + threadIdx.x < count) sums[i + threadIdx.x] += held;
    }
};

__device__ void run_and_record(const Network& network, const Tile& tile) {
    for (int n = 0, begin = 0; n < network.neuron_count; ++n) {
        const Neuron neuron = network.neurons[n];
        const float argument = run_neuron(network, tile.values, n, neuron, begin);
        if (BACKWARD) tile.slopes[n] = slope(neuron.activation, argument, tile.values[network.inputs + n]);
        begin = neuron.connections_end;
    }
}

// Starts an earlier step: what the later one read from memory came from this one's values.
__device__ void carry_back(const Network& network, const Column& adjoints) {
    for (int point = 0; point < network.memory_start(); ++point) adjoints[point] = 0.0f;
    for (int slot = 0; slot < network.memory_count; ++slot) {
        adjoints[network.memory_points[slot]] += adjoints[network.memory_start() + slot];
        adjoints[network.memory_start() + slot] = 0.0f;
    }
}

__device__ void back_through_term(const Network& network, const Tile& tile, int c, float delta, Collector& weights) {
    const int point = __ldg(network.points + c);
    weights.add(c, delta * tile.values[point]);
    tile.adjoints[point] += delta * __ldg(network.weights + c);
}

// Passes the neurons' adjoints on to the inputs and the memory, and adds to the network's `gradient`.
__device__ void run_back(const Network& network, const Tile& tile, float* gradient) {
    const int connections = network.biases - network.weights;
    Collector weights{gradient, connections}, biases{gradient + connections, network.neuron_count};
    for (int n = network.neuron_count - 1; n >= 0; --n) {
        const Neuron neuron = network.neurons[n];
        const int begin = n ? network.neurons[n - 1].connections_end : 0, end = neuron.connections_end;
        const int kind = neuron.aggregation;
        float delta = tile.slopes[n] * tile.adjoints[network.inputs + n];
        biases.add(n, delta);
        delta *= kind == MEAN ? neuron.response / (end - begin) : neuron.response;
        if (kind == SUM || kind == MEAN) {
            for (int c = end - 1; c >= begin; --c) back_through_term(network, tile, c, delta, weights);
        } else if (kind == PRODUCT) {
            for (int c = end - 1; c >= begin; --c)
                back_through_term(network, tile, c, product_without(c, network, tile.values, begin, end) * delta, weights);
        } else if (begin < end) {
            const Chosen chosen = chosen_terms(kind, network, tile.values, begin, end);
            for (int c = end - 1; c >= begin; --c)
                back_through_term(network, tile, c, 0.5f * ((c == chosen.lower) + (c == chosen.upper)) * delta, weights);
        }
    }
}
