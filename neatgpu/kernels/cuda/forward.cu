// The batched forward pass. A job is one network on every `work.repeats`-th bundle of rows.

struct Batch {
    const float* x;
    long long genome_stride, row_stride, input_stride;  // the first is 0 when all networks share the rows
    long long rows, outputs;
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

template <class Values, int ROWS>
__device__ void read_rows(const Network& network, const Values& values, const Batch& batch, const Bundle<ROWS>& at) {
    const float* x[ROWS];
    for (int r = 0; r < ROWS; ++r) x[r] = batch.x + at.rows[r] * batch.row_stride;
#pragma unroll 4
    for (int i = Values::rank(); i < network.inputs; i += Values::size()) {
        Rows<ROWS> input;
        for (int r = 0; r < ROWS; ++r) input.of[r] = __ldg(x[r] + i * batch.input_stride);
        values.all_rows(i) = input;
    }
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
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Batch batch) { forward<Solo>(layout, work, batch); }
extern "C" __global__ void wide(Layout layout, Work work, Batch batch) { forward<Wide>(layout, work, batch); }
extern "C" __global__ void team(Layout layout, Work work, Batch batch) { forward<Team>(layout, work, batch); }
