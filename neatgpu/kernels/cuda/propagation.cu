// Forward and backward passes, as in cpu/propagation.py. A job is one network on one share of the rows, and one warp
// does it. Its lanes take the same branches, and each works on its own row's column of the tile.

struct Table {
    const float* numbers;
    long long genome_stride;  // 0 when all networks share them
};

struct Propagation {
    Table x, target, resets;
    float *state, *y, *x_gradient;
    long long scoring;
    double scale;
    long long steps, rows;
    float* shares;
    long long share_length, genomes;
};

struct Room {
    long long shared, scratch;
};

// A lane past the end repeats the last row, and counts for nothing.
struct Lane {
    const Propagation& propagation;
    long long genome, row;
    bool counts;

    __device__ Row<const float> reading(const Table& table, long long step, int width) const {
        return {table.numbers + genome * table.genome_stride + step * width * propagation.rows + row, propagation.rows};
    }
    __device__ Row<float> writing(float* numbers, long long step, int width) const {
        return {numbers + (genome * propagation.steps + step) * width * propagation.rows + row, propagation.rows};
    }
    __device__ bool resets_at(long long step) const {
        return propagation.resets.numbers && reading(propagation.resets, step, 1)[0];
    }
};

__device__ void clear(const Column& column, int count) {
    for (int i = 0; i < count; ++i) column[i] = 0.0f;
}

template <class Source, class Target>
__device__ void copy(const Source& source, const Target& target, int count) {
    for (int i = 0; i < count; ++i) target[i] = source[i];
}

// Hands out the outputs and scores them. Returns the row's loss, and if BACKWARD adds to the outputs' adjoints.
__device__ float collect(const Network& network, int outputs, const Tile& tile, const Lane& lane, long long step) {
    const Propagation& propagation = lane.propagation;
    const int* points = network.output_points;
    for (int i = 0; propagation.y && lane.counts && i < outputs; ++i)
        lane.writing(propagation.y, step, outputs)[i] = tile.values[points[i]];
    if (propagation.scoring == UNSCORED || !lane.counts) return 0.0f;
    const Row<const float> target = lane.reading(propagation.target, step, outputs);
    Softmax softmax{};
    if (propagation.scoring == SOFTMAX_CROSS_ENTROPY) softmax = softmax_of(points, outputs, tile.values, target);
    float loss = 0.0f;
    for (int i = 0; i < outputs; ++i) {
        const Score scored = score(propagation.scoring, tile.values[points[i]], target[i], 1.0f / outputs, softmax);
        loss += scored.loss;
        if (BACKWARD) tile.adjoints[points[i]] += (float)propagation.scale * scored.gradient;
    }
    return loss;
}

__device__ void run_step(const Network& network, const Tile& tile, const Lane& lane, long long step) {
    if (lane.resets_at(step)) clear({&tile.values[network.memory_start()]}, network.memory_count);
    copy(lane.reading(lane.propagation.x, step, network.inputs), tile.values, network.inputs);
    run_and_record(network, tile);
}

__device__ void remember(const Network& network, const Column& values) {
    for (int slot = 0; slot < network.memory_count; ++slot)
        values[network.memory_start() + slot] = values[network.memory_points[slot]];
}

__device__ float propagate_forward(const Network& network, int outputs, const Tile& tile, const Lane& lane) {
    float loss = 0.0f;
    for (long long step = 0; step < lane.propagation.steps; ++step) {
        run_step(network, tile, lane, step);
        loss += collect(network, outputs, tile, lane, step);
        remember(network, tile.values);
    }
    return loss;
}

// Each step is computed again from the memory that it began with, which the tape holds.
__device__ float propagate_back(
    const Network& network, int outputs, const Tile& tile, const Lane& lane, float* tape, float* gradient) {
    const int slots = network.memory_count;
    const long long last = lane.propagation.steps - 1;
    const Column memory{&tile.values[network.memory_start()]}, memory_adjoints{&tile.adjoints[network.memory_start()]};
    for (long long step = 0; slots && step < last; ++step) {
        copy(memory, Column{tape + step * slots * WARP}, slots);
        run_step(network, tile, lane, step);
        remember(network, tile.values);
    }
    clear(memory_adjoints, slots);
    float loss = 0.0f;
    for (long long step = last; step >= 0; --step) {
        if (step < last) copy(Column{tape + step * slots * WARP}, memory, slots);
        run_step(network, tile, lane, step);
        carry_back(network, tile.adjoints);
        loss += collect(network, outputs, tile, lane, step);
        run_back(network, tile, gradient);
        if (lane.propagation.x_gradient && lane.counts)
            copy(tile.adjoints, lane.writing(lane.propagation.x_gradient, step, network.inputs), network.inputs);
        if (lane.resets_at(step)) clear(memory_adjoints, slots);
    }
    return loss;
}

extern "C" __global__ void propagate_shares(Layout layout, Work work, Room room, Propagation propagation) {
    extern __shared__ float block_values[];
    float* scratch = work.scratch + blockIdx.x * room.scratch + threadIdx.x;
    float* tables = room.shared ? block_values + threadIdx.x : scratch;
    const long long table = work.values_each * WARP;
    const Tile tile{{tables}, {tables + table}, {tables + 2 * table}};
    float* tape = room.shared ? scratch : scratch + 3 * table;

    for (long long job = blockIdx.x; job < work.count * work.repeats; job += gridDim.x) {
        if (work.shift.leaves_out<Warp>(job)) continue;
        const long long genome = work.genomes[job / work.repeats], share = job % work.repeats;
        const Network network = network_of(layout, genome);
        const Column memory{&tile.values[network.memory_start()]};
        float* sums = propagation.shares + share * propagation.share_length;
        float* gradient = sums + propagation.genomes + (network.weights - layout.parameters);
        float loss = 0.0f;
        for (long long first = share * WARP; first < propagation.rows; first += work.repeats * WARP) {
            const long long row = first + threadIdx.x, rows = propagation.rows;
            const Lane lane{propagation, genome, min(row, rows - 1), row < rows};
            const Row<float> state{propagation.state + network.first_memory * rows + lane.row, rows};
            if (propagation.state) copy(state, memory, network.memory_count);
            else clear(memory, network.memory_count);
            __syncwarp();  // the spare lanes have read the last row's state before it changes
            if (BACKWARD) loss += propagate_back(network, layout.outputs, tile, lane, tape, gradient);
            else loss += propagate_forward(network, layout.outputs, tile, lane);
            if (!BACKWARD && propagation.state && lane.counts) copy(memory, state, network.memory_count);
        }
        loss = warp_total(loss);
        if (threadIdx.x == 0) sums[genome] = (float)propagation.scale * loss, work.shift.mark(job, DONE);
    }
}
