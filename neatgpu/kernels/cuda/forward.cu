// The batched forward pass. A job is one network on as many rows as the mapping takes at once.

struct Batch {
    const float* x;
    long long genome_stride, row_stride, input_stride;  // the first is 0 when all networks share the rows
    long long rows;
    float* y;
    float* state;  // (memory slots, rows), or null to start from zero and keep nothing
};

// A job's rows lie `spacing` apart, so that neighbouring threads touch neighbouring rows. Past the end, they repeat.
struct Place {
    long long genome, first_row, spacing, rows;

    __device__ bool has(int r) const { return first_row + r * spacing < rows; }
    __device__ long long row(int r) const { return first_row + has(r) * r * spacing; }
};

template <class Values>
__device__ void read_rows(const Network& network, const Values& values, const Batch& batch, const Place& at) {
    const float* x[Values::rows];
    for (int r = 0; r < Values::rows; ++r) x[r] = batch.x + at.genome * batch.genome_stride + at.row(r) * batch.row_stride;
    for (int i = Values::rank(); i < network.inputs; i += Values::size()) {
        Rows<Values::rows> input;
        for (int r = 0; r < Values::rows; ++r) input.of[r] = __ldg(x[r] + i * batch.input_stride);
        values.all_rows(i) = input;
    }
    for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size())
        for (int r = 0; r < Values::rows; ++r) {
            const long long index = (network.first_memory + slot) * at.rows + at.row(r);
            values.row(r)[network.memory_start() + slot] = batch.state ? batch.state[index] : 0.0f;
        }
}

template <class Values>
__device__ void write_rows(const Network& network, const Values& values, const Batch& batch, const Place& at, int outputs) {
    for (int i = Values::rank(); i < outputs; i += Values::size()) {
        const auto output = values.all_rows(network.output_points[i]);
        for (int r = 0; r < Values::rows; ++r)
            if (at.has(r)) batch.y[(at.genome * at.rows + at.row(r)) * outputs + i] = output.of[r];
    }
    for (int slot = Values::rank(); batch.state && slot < network.memory_count; slot += Values::size())
        for (int r = 0; r < Values::rows && at.has(r); ++r)
            batch.state[(network.first_memory + slot) * at.rows + at.row(r)] = values.row(r)[network.memory_start() + slot];
}

template <class Values>
__device__ void forward(const Layout& layout, const Work& work, const Batch& batch) {
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        const Place at{work.genomes[job / work.repeats], job % work.repeats, work.repeats, batch.rows};
        const Network network = network_of(layout, at.genome);
        const Values values(layout, work, at.genome);
        read_rows(network, values, batch, at);
        run_network(network, values);
        write_rows(network, values, batch, at, layout.outputs);
        Values::wait();
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Batch batch) { forward<Solo>(layout, work, batch); }
extern "C" __global__ void deep(Layout layout, Work work, Batch batch) { forward<Deep>(layout, work, batch); }
extern "C" __global__ void wide(Layout layout, Work work, Batch batch) { forward<Wide>(layout, work, batch); }
extern "C" __global__ void team(Layout layout, Work work, Batch batch) { forward<Team>(layout, work, batch); }
