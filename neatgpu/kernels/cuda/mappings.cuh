// The ways to put one step of a network on threads. All of them give the same bits.

template <int ROWS>
struct alignas(ROWS < 4 ? 4 * ROWS : 16) Rows {
    float of[ROWS];
};

// One thread runs a network alone, on `ROWS` rows at once, with the loads of `AHEAD` quads in flight. Each warp's
// values lie in shared memory, interleaved so that no two threads meet in a bank.
template <int ROWS, int AHEAD>
struct Alone {
    static constexpr int rows = ROWS;
    using Value = Rows<ROWS>;
    Value* zero;  // the values follow it
    const Quad* quads;

    __device__ Alone(const Layout& layout, const Work& work, long long genome) : quads(quads_of(layout, work, genome)) {
        extern __shared__ float4 block_values[];
        zero = reinterpret_cast<Value*>(block_values) + threadIdx.x / WARP * WARP * work.values_each + threadIdx.x;
        *zero = {};
    }
    __device__ Value& at_place(int place) const { return zero[place]; }
    __device__ Value& all_rows(int point) const { return zero[(point + 1) * WARP]; }
    __device__ Strided<ROWS * WARP> row(int r) const { return {all_rows(0).of + r}; }
    __device__ float& operator[](int point) const { return row(0)[point]; }
    __device__ static long long first_job() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
    __device__ static long long job_stride() { return (long long)gridDim.x * blockDim.x; }
    __device__ static int rank() { return 0; }
    __device__ static int size() { return 1; }
    __device__ static void wait() {}
    __device__ static bool all(bool own) { return own; }
};
using Solo = Alone<1, 2>;
using Wide = Alone<WIDE_ROWS, 2>;  // its threads share a network

// For networks too large for that: a block shares out the neurons of each depth, with the values in global memory.
struct Team {
    static constexpr int rows = 1;
    float* values;

    __device__ Team(const Layout&, const Work& work, long long) : values(work.scratch + blockIdx.x * work.values_each) {}
    __device__ Rows<1>& all_rows(int point) const { return reinterpret_cast<Rows<1>&>(values[point]); }
    __device__ Strided<1> row(int) const { return {values}; }
    __device__ float& operator[](int point) const { return values[point]; }
    __device__ static long long first_job() { return blockIdx.x; }
    __device__ static long long job_stride() { return gridDim.x; }
    __device__ static int rank() { return threadIdx.x; }
    __device__ static int size() { return blockDim.x; }
    __device__ static void wait() { __syncthreads(); }
    __device__ static bool all(bool own) { return __syncthreads_and(own); }
};

template <class Values>
__device__ void run_nth_neuron(const Network& network, const Values& values, int n) {
#if DYNAMICS
    run_own_neuron(network, values, n, network.neurons[n], n ? network.neurons[n - 1].connections_end : 0);
#else
    run_neuron(network, values, n, network.neurons[n], n ? network.neurons[n - 1].connections_end : 0);
#endif
}

// Apart from the loop below, which it would make many times longer.
template <class Row>
__device__ __noinline__ void run_general_neuron(Network network, Row row, int n) {
    run_nth_neuron(network, row, n);
}

template <class Values>
__device__ void add_terms(const Quad& quad, const Values& values, float* totals) {
    const int places[4] = {quad.front.low(), quad.front.high(), quad.back.low(), quad.back.high()};
    for (int i = 0; i < 4; ++i) {
        if (Values::rows > 1 && i && !places[i]) continue;  // worth a test where a load is wide
        const auto value = values.at_place(places[i]);
        for (int r = 0; r < Values::rows; ++r) totals[r] = fmaf(quad.weights[i], value.of[r], totals[r]);
    }
}

template <class Values>
__device__ void close_neuron(const Network& network, const Values& values, const Quad& quad, float* totals, int n) {
    if (quad.role() == GENERAL) {
        for (int r = 0; r < Values::rows; ++r) run_general_neuron(network, values.row(r), n);
        return;
    }
    Rows<Values::rows> value;
    for (int r = 0; r < Values::rows; ++r)
        value.of[r] = activate(quad.activation(), fmaf(quad.response, totals[r], quad.bias));
    values.all_rows(network.inputs + n) = value;
}

#if DYNAMICS
// A quad has no room for attributes, so these networks are read from the flat layout.
template <int ROWS, int AHEAD>
__device__ void run_neurons(const Network& network, const Alone<ROWS, AHEAD>& values) {
#pragma unroll 1
    for (int r = 0; r < ROWS; ++r)
        for (int n = 0; n < network.neuron_count; ++n) run_nth_neuron(network, values.row(r), n);
}
#else
template <int ROWS, int AHEAD>
__device__ void run_neurons(const Network& network, const Alone<ROWS, AHEAD>& values) {
    const Quad* address = values.quads;
    Quad next[AHEAD];
    for (int i = 0; i < AHEAD; ++i) next[i] = loaded(address++);
    float totals[ROWS] = {};
#pragma unroll(ROWS > 1 ? 1 : 2)
    for (int n = 0;;) {
        Quad present[AHEAD];
        for (int i = 0; i < AHEAD; ++i) present[i] = next[i];
        for (int i = 0; i < AHEAD; ++i) next[i] = loaded(address++);
        if (ROWS == 1) prefetch(address + PREFETCHED_QUADS);
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) {
            add_terms(present[i], values, totals);
            if (present[i].role() != PARTIAL) {
                close_neuron(network, values, present[i], totals, n++);
                for (int r = 0; r < ROWS; ++r) totals[r] = 0.0f;
            }
            if (n == network.neuron_count) return;
        }
    }
}
#endif

__device__ void run_neurons(const Network& network, const Team& values) {
    Team::wait();
    for (int first = 0, end; first < network.neuron_count; first = end) {
        end = network.neurons[first].level_end;
        for (int n = first + Team::rank(); n < end; n += Team::size()) run_nth_neuron(network, values, n);
        Team::wait();
    }
}

// Computes every neuron from the inputs and the memory in `values`, then updates the memory.
template <class Values>
__device__ void run_network(const Network& network, const Values& values) {
    run_neurons(network, values);
#if DYNAMICS
    for (int slot = Values::rank(); slot < recurrent_slots(network); slot += Values::size())
#else
    for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size())
#endif
        for (int r = 0; r < Values::rows; ++r)
            values.row(r)[network.memory_start() + slot] = values.row(r)[network.memory_points[slot]];
}
