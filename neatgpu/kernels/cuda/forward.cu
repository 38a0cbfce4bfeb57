// The batched forward pass. A job is one network on one row.

struct Batch {
    const float* x;
    long long genome_stride;  // 0 when all networks share the rows
    float* y;
    float* state;  // (memory slots, rows), or null to start from zero and keep nothing
};

template <class Values>
__device__ void forward(const Layout& layout, const Work& work, const Batch& batch) {
    const Values values(work);
    const long long rows = work.repeats;
    for (long long job = Values::first_job(); job < work.count * rows; job += Values::job_stride()) {
        const long long genome = work.genomes[job / rows], row = job % rows;
        const Network network = network_of(layout, genome);
        const float* x = batch.x + genome * batch.genome_stride + row * layout.inputs;
        float* y = batch.y + (genome * rows + row) * layout.outputs;
        const long long first_state = network.first_memory * rows + row;

        for (int i = Values::rank(); i < network.inputs; i += Values::size()) values[i] = x[i];
        for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size())
            values[network.memory_start() + slot] = batch.state ? batch.state[first_state + slot * rows] : 0.0f;
        run_network(network, values);
        for (int i = Values::rank(); i < layout.outputs; i += Values::size()) y[i] = values[network.output_points[i]];
        for (int slot = Values::rank(); batch.state && slot < network.memory_count; slot += Values::size())
            batch.state[first_state + slot * rows] = values[network.memory_start() + slot];
        Values::wait();
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Batch batch) { forward<Solo>(layout, work, batch); }
extern "C" __global__ void team(Layout layout, Work work, Batch batch) { forward<Team>(layout, work, batch); }
