// One neuron of one network. The records mirror layout.py, and the sums run in the order of cpu/network.py.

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
#if DYNAMICS
    float *connection_attributes, *neuron_attributes;
#endif
};

// The networks of one launch. Each runs `repeats` times: once for every row, or every episode.
struct Work {
    const long long* genomes;
    long long count, repeats;
    long long values_each;  // room for the longest row of values
    float* scratch;         // what the mapping keeps in global memory
    Shift shift;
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
#if DYNAMICS
    int connection_count;
    float *connection_attributes, *neuron_attributes;
#endif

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
#if DYNAMICS
    network.connection_count = end[CONNECTIONS] - first[CONNECTIONS];
    network.connection_attributes = layout.connection_attributes + first[CONNECTIONS] * CONNECTION_COLUMNS;
    network.neuron_attributes = layout.neuron_attributes + first[NEURONS] * NEURON_COLUMNS;
#endif
    return network;
}

// One row's values, among those of others.
template <int STRIDE>
struct Strided {
    float* first;

    __device__ float& operator[](int point) const { return first[point * STRIDE]; }
};

template <class Values>
__device__ float term(const Network& network, const Values& values, int connection) {
    return __ldg(network.weights + connection) * values[__ldg(network.points + connection)];
}

// Four terms at a time without branches, so that their loads overlap.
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
    const float argument = fmaf(neuron.response, total, bias);
    values[network.inputs + n] = activate(neuron.activation, argument);
    return argument;
}
