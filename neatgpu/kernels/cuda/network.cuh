// One step of one network. The records mirror layout.py, and the sums run in the order of cpu/network.py.

struct alignas(16) Neuron {
    int connections_end, level_end;
    float response;
    short activation, aggregation;
};

struct Layout {
    long long inputs, outputs;
    const long long* offsets;
    const int* connection_points;
    const float* parameters;
    const Neuron* neurons;
    const int* memory_points;
    const int* output_points;
};

// The networks of one launch. Each runs `repeats` times: once for every row, or every episode.
struct Work {
    const long long* genomes;
    long long count, repeats;
    long long values_each;  // room for the longest row of values
    float* scratch;         // the teams' rows
};

struct Network {
    int inputs, neuron_count, memory_count;
    long long first_memory;
    const int* points;
    const float* weights;
    const float* biases;
    const Neuron* neurons;
    const int* memory_points;
    const int* output_points;

    __device__ int memory_start() const { return inputs + neuron_count; }
};

__device__ Network network_of(const Layout& layout, long long genome) {
    const long long* first = layout.offsets + 3 * genome;
    const long long* end = first + 3;
    Network network;
    network.inputs = layout.inputs;
    network.neuron_count = end[NEURONS] - first[NEURONS];
    network.memory_count = end[MEMORY] - first[MEMORY];
    network.first_memory = first[MEMORY];
    network.points = layout.connection_points + first[CONNECTIONS];
    network.weights = layout.parameters + first[CONNECTIONS] + first[NEURONS];
    network.biases = layout.parameters + end[CONNECTIONS] + first[NEURONS];
    network.neurons = layout.neurons + first[NEURONS];
    network.memory_points = layout.memory_points + first[MEMORY];
    network.output_points = layout.output_points + genome * layout.outputs;
    return network;
}

// The mapping for many small networks: one thread runs a network alone. Its values lie in shared memory,
// interleaved with those of the other threads, so that no two threads of a warp meet in a bank.
struct Solo {
    float* values;

    __device__ Solo(const Work&) {
        extern __shared__ float block_values[];
        values = block_values + threadIdx.x;
    }
    __device__ float& operator[](int point) const { return values[point * blockDim.x]; }
    __device__ static long long first_job() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
    __device__ static long long job_stride() { return (long long)gridDim.x * blockDim.x; }
    __device__ static int rank() { return 0; }
    __device__ static int size() { return 1; }
    __device__ static void wait() {}
};

// The mapping for large networks: a block shares out the neurons of each depth, with the values in global memory.
struct Team {
    float* values;

    __device__ Team(const Work& work) : values(work.scratch + blockIdx.x * work.values_each) {}
    __device__ float& operator[](int point) const { return values[point]; }
    __device__ static long long first_job() { return blockIdx.x; }
    __device__ static long long job_stride() { return gridDim.x; }
    __device__ static int rank() { return threadIdx.x; }
    __device__ static int size() { return blockDim.x; }
    __device__ static void wait() { __syncthreads(); }
};

template <class Values>
__device__ float term(const Network& network, const Values& values, int connection) {
    return __ldg(network.weights + connection) * values[__ldg(network.points + connection)];
}

// Four terms at a time without branches: an episode's time is the latency of its loads, and these overlap.
template <class Values>
__device__ float sum_of(const Network& network, const Values& values, int begin, int end) {
    float total = 0.0f;
#pragma unroll 1
    for (int first = begin; first < end; first += 4) {
        float weight[4], value[4];
        for (int i = 0; i < 4; ++i) {
            const int c = min(first + i, end - 1);
            weight[i] = __ldg(network.weights + c);
            value[i] = values[__ldg(network.points + c)];
        }
        for (int i = 0; i < 4; ++i) total = first + i < end ? fmaf(weight[i], value[i], total) : total;
    }
    return total;
}

// The two connections whose terms a median averages, or twice the one that max, min or maxabs picks.
struct Chosen {
    int lower, upper;
};

// By counting ranks, which needs no room to sort in.
template <class Values>
__device__ Chosen middle_terms(const Network& network, const Values& values, int begin, int end) {
    Chosen middle{begin, begin};
    for (int c = begin; c < end; ++c) {
        const float own = term(network, values, c);
        if (isnan(own)) return {c, c};
        int rank = 0;
        for (int other = begin; other < end; ++other) {
            const float rival = term(network, values, other);
            rank += rival < own || (rival == own && other < c);
        }
        if (rank == (end - begin - 1) / 2) middle.lower = c;
        if (rank == (end - begin) / 2) middle.upper = c;
    }
    return middle;
}

__device__ bool displaces(int kind, float next, float held) {
    return kind == MAX ? next > held : kind == MIN ? next < held : fabsf(next) > fabsf(held);
}

template <class Values>
__device__ Chosen chosen_terms(int kind, const Network& network, const Values& values, int begin, int end) {
    if (kind == MEDIAN) return middle_terms(network, values, begin, end);
    int chosen = begin;
    float held = term(network, values, begin);
    for (int c = begin + 1; c < end; ++c) {
        const float next = term(network, values, c);
        if (isnan(next) || displaces(kind, next, held)) chosen = c, held = next;
    }
    return {chosen, chosen};
}

template <class Values>
__device__ float product_without(int left_out, const Network& network, const Values& values, int begin, int end) {
    float product = 1.0f;
    for (int c = begin; c < end; ++c) product *= c == left_out ? 1.0f : term(network, values, c);
    return product;
}

template <class Values>
__device__ float aggregate(int kind, const Network& network, const Values& values, int begin, int end) {
    if (kind == SUM) return sum_of(network, values, begin, end);
    if (kind == PRODUCT) return product_without(end, network, values, begin, end);
    if (begin == end) return 0.0f;
    if (kind == MEAN) return sum_of(network, values, begin, end) / (end - begin);
    const Chosen chosen = chosen_terms(kind, network, values, begin, end);
    return 0.5f * term(network, values, chosen.lower) + 0.5f * term(network, values, chosen.upper);
}

// Returns the argument of the activation.
template <class Values>
__device__ float run_neuron(const Network& network, const Values& values, int n, const Neuron& neuron, int begin) {
    const float bias = __ldg(network.biases + n);
    const float total = aggregate(neuron.aggregation, network, values, begin, neuron.connections_end);
    const float argument = bias + neuron.response * total;
    values[network.inputs + n] = activate(neuron.activation, argument);
    return argument;
}

__device__ void run_neurons(const Network& network, const Solo& values) {
    Neuron next = network.neurons[0];
    for (int n = 0, begin = 0; n < network.neuron_count; ++n) {
        const Neuron neuron = next;
        next = network.neurons[min(n + 1, network.neuron_count - 1)];  // in flight while this one is computed
        run_neuron(network, values, n, neuron, begin);
        begin = neuron.connections_end;
    }
}

__device__ void run_neurons(const Network& network, const Team& values) {
    Team::wait();
    for (int first = 0, end; first < network.neuron_count; first = end) {
        end = network.neurons[first].level_end;
        for (int n = first + Team::rank(); n < end; n += Team::size())
            run_neuron(network, values, n, network.neurons[n], n ? network.neurons[n - 1].connections_end : 0);
        Team::wait();
    }
}

// Computes every neuron from the inputs and the memory in `values`, then updates the memory.
template <class Values>
__device__ void run_network(const Network& network, const Values& values) {
    run_neurons(network, values);
    for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size())
        values[network.memory_start() + slot] = values[network.memory_points[slot]];
}
