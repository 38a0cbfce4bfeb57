// The batched forward pass. A job is one network on every `work.repeats`-th bundle of rows.

struct Batch {
    const float* x;
    Rows<WIDE_ROWS>* bundled;  // null, or shared rows again as (inputs, bundles), for one wide load each
    long long genome_stride;   // 0 when all networks share the rows
    long long rows, bundles, outputs;
    float* y;
    float* state;  // (memory slots, rows), or null to start from zero and keep nothing
};

// The rows that a thread has at once. They lie far apart, so that neighbouring threads touch neighbouring rows.
// Where the batch has run out they repeat the first, and so write the same results again.
template <int ROWS>
struct Bundle {
    long long rows[ROWS];

    __device__ Bundle(long long first, long long spacing, long long end) {
        for (int r = 0; r < ROWS; ++r) rows[r] = first + r * spacing < end ? first + r * spacing : first;
    }
};

template <int ROWS>
__device__ Rows<ROWS> input_of(const Batch& batch, const Bundle<ROWS>& at, int input, int inputs) {
    Rows<ROWS> found;
    for (int r = 0; r < ROWS; ++r) found.of[r] = __ldg(batch.x + at.rows[r] * inputs + input);
    return found;
}

template <class Values, int ROWS>
__device__ void read_inputs(const Network& network, const Values& values, const Batch& batch, const Bundle<ROWS>& at) {
    if constexpr (ROWS == WIDE_ROWS) {
        if (batch.bundled) {
            const Rows<ROWS>* x = batch.bundled + at.rows[0];
#pragma unroll 4
            for (int i = 0; i < network.inputs; ++i) values.all_rows(i) = loaded(x + i * batch.bundles);
            return;
        }
    }
#pragma unroll 4
    for (int i = Values::rank(); i < network.inputs; i += Values::size())
        values.all_rows(i) = input_of(batch, at, i, network.inputs);
}

template <class Values, int ROWS>
__device__ void read_rows(const Network& network, const Values& values, const Batch& batch, const Bundle<ROWS>& at) {
    read_inputs(network, values, batch, at);
#pragma unroll 1
    for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size()) {
        Rows<ROWS> held = {};
        for (int r = 0; r < ROWS && batch.state; ++r) held.of[r] = batch.state[slot * batch.rows + at.rows[r]];
        values.all_rows(network.memory_start() + slot) = held;
    }
}

template <class Values, int ROWS>
__device__ void write_rows(const Network& network, const Values& values, const Batch& batch, const Bundle<ROWS>& at) {
    float* y[ROWS];
    for (int r = 0; r < ROWS; ++r) y[r] = batch.y + at.rows[r] * batch.outputs;
#pragma unroll 2
    for (int i = Values::rank(); i < (int)batch.outputs; i += Values::size()) {
        const Rows<ROWS> output = values.all_rows(__ldg(network.output_points + i));
        for (int r = 0; r < ROWS; ++r) y[r][i] = output.of[r];
    }
#pragma unroll 1
    for (int slot = Values::rank(); batch.state && slot < network.memory_count; slot += Values::size()) {
        const Rows<ROWS> held = values.all_rows(network.memory_start() + slot);
        for (int r = 0; r < ROWS; ++r) batch.state[slot * batch.rows + at.rows[r]] = held.of[r];
    }
}

__device__ Batch part_for(Batch batch, const Network& network, long long genome) {
    batch.x += genome * batch.genome_stride;
    batch.y += genome * batch.rows * batch.outputs;
    if (batch.state) batch.state += network.first_memory * batch.rows;
    return batch;
}

template <class Values>
__device__ void forward(const Layout& layout, const Work& work, const Batch& batch) {
    const long long bundles = (batch.rows + Values::rows - 1) / Values::rows;
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        if (work.shift.leaves_out<Values>(job)) continue;
        const long long genome = work.genomes[job / work.repeats];
        const Network network = network_of(layout, genome);
        const Values values(layout, work, genome);
        const Batch own = part_for(batch, network, genome);
        for (long long first = job % work.repeats; first < bundles; first += work.repeats) {
            const Bundle<Values::rows> at(first, bundles, batch.rows);
            read_rows(network, values, own, at);
            run_network(network, values);
            write_rows(network, values, own, at);
            Values::wait();
        }
        if (Values::rank() == 0) work.shift.mark(job, DONE);
    }
}

extern "C" __global__ void bundle_rows(Layout layout, Batch batch) {
    const long long place = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (place >= layout.inputs * batch.bundles) return;
    const Bundle<WIDE_ROWS> at(place % batch.bundles, batch.bundles, batch.rows);
    batch.bundled[place] = input_of(batch, at, place / batch.bundles, layout.inputs);
}

extern "C" __global__ void solo(Layout layout, Work work, Batch batch) { forward<Solo>(layout, work, batch); }
extern "C" __global__ void wide(Layout layout, Work work, Batch batch) { forward<Wide>(layout, work, batch); }
extern "C" __global__ void team(Layout layout, Work work, Batch batch) { forward<Team>(layout, work, batch); }
