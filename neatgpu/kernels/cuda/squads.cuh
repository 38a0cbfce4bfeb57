// For networks whose values leave room for only a few warps: SQUAD threads of one warp share a job's values, and take
// its neurons in turn. They read a quad each at every beat, and one whose terms are not ready gets an empty quad.
// The quads of BAR beats are loaded at once, while those of the last bar are summed.

constexpr int SQUAD_WARPS = 16;  // that a multiprocessor's registers must hold, so that shared memory is the limit

// Some thread moves on at every beat, so a network takes no more beats than it has quads, and a bar to end.
__device__ Quad* beats_of(const Layout& layout, const Work& work, long long genome) {
    return reinterpret_cast<Quad*>(work.scratch) + SQUAD * (first_quad(layout, genome) + BAR * genome);
}

struct Squad {
    static constexpr int rows = 1, JOBS = WARP / SQUAD;  // of a block, which is one warp
    float* zero;                                         // the values follow it
    const Quad* quads;

    __device__ Squad(const Layout& layout, const Work& work, long long genome)
        : quads(beats_of(layout, work, genome) + rank()) {
        extern __shared__ float4 block_values[];
        zero = reinterpret_cast<float*>(block_values) + threadIdx.x / SQUAD;
        if (rank() == 0) *zero = 0.0f;
    }
    __device__ Rows<1>& at_place(int place) const { return reinterpret_cast<Rows<1>&>(zero[(unsigned)place / SQUAD]); }
    __device__ Rows<1>& all_rows(int point) const { return reinterpret_cast<Rows<1>&>((*this)[point]); }
    __device__ Strided<JOBS> row(int) const { return {zero + JOBS}; }
    __device__ float& operator[](int point) const { return row(0)[point]; }
    __device__ static long long first_job() { return Solo::first_job() / SQUAD; }
    __device__ static long long job_stride() { return Solo::job_stride() / SQUAD; }
    __device__ static int rank() { return threadIdx.x % SQUAD; }
    __device__ static int size() { return SQUAD; }
    __device__ static unsigned members() { return ((1u << SQUAD) - 1) << threadIdx.x / SQUAD * SQUAD; }
    __device__ static void wait() { __syncwarp(members()); }
    __device__ static bool all(bool own) { return __all_sync(members(), own); }

    // The threads of the squads that are here whole. CUDA may have split one, which then goes on by itself.
    __device__ static unsigned arrivals() {
        wait();
        const unsigned here = __activemask();
        const bool is_whole = (here & members()) == members();
        const unsigned whole = __ballot_sync(here, is_whole);
        return is_whole ? whole : members();
    }
};

// The squads that arrive together keep the beat together, since a warp would wait for each squad's mask in turn.
__device__ void run_neurons(const Network& network, const Squad& values) {
    const Quad* address = values.quads;
    Quad next[BAR];
    for (int i = 0; i < BAR; ++i, address += SQUAD) next[i] = loaded(address);
    float total = 0.0f;
    unsigned together = Squad::arrivals();
#pragma unroll 2
    for (int n = Squad::rank();;) {
        Quad present[BAR];
        for (int i = 0; i < BAR; ++i) present[i] = next[i];
        for (int i = 0; i < BAR; ++i, address += SQUAD) next[i] = loaded(address);
        for (int i = 0; i < BAR; ++i) prefetch(address + SQUAD * (PREFETCHED_QUADS + i));
#pragma unroll
        for (int i = 0; i < BAR; ++i) {
            const Quad& quad = present[i];
            add_terms(quad, values, &total);
            if (quad.role() == CLOSING || quad.role() == GENERAL) {
                close_neuron(network, values, quad, &total, n);
                total = 0.0f, n += SQUAD;
            }
            __syncwarp(together);
        }
        const bool goes_on = present[BAR - 1].role() != END;
        together = __ballot_sync(together, goes_on);
        if (!goes_on) return;
    }
}

// How far each thread of a squad has come: its neuron, and the next connection of that.
struct Front {
    int neurons[SQUAD], connections[SQUAD];

    __device__ void move(const Network& network, int rank, int n) {
        neurons[rank] = n;
        connections[rank] = n && n < network.neuron_count ? network.neurons[n - 1].connections_end : 0;
    }

    __device__ bool has_sources(const Network& network, int begin, int end) const {
        bool ready = true;
        for (int c = begin; c < end; ++c) {
            const int source = network.points[c] - network.inputs;
            ready &= source < 0 || source >= network.neuron_count || source < neurons[source % SQUAD];
        }
        return ready;
    }
};

// A thread's quad for the beat that takes the squad from `before` to `after`.
__device__ Quad next_quad(const Network& network, int rank, const Front& before, Front& after) {
    const int n = before.neurons[rank], begin = before.connections[rank];
    if (n >= network.neuron_count) return {};
    const int end = network.neurons[n].connections_end;
    const Quad quad = quad_from(network, n, begin, end);
    if (!before.has_sources(network, begin, quad.role() == PARTIAL ? begin + 4 : end)) return {};
    if (quad.role() == PARTIAL) after.connections[rank] += 4;
    else after.move(network, rank, n + SQUAD);
    return quad;
}

extern "C" __global__ void write_beats(Layout layout, Work work) {
    if (Solo::first_job() >= work.count) return;
    const long long genome = work.genomes[Solo::first_job()];
    const Network network = network_of(layout, genome);
    Quad *const first = beats_of(layout, work, genome), *place = first;
    Front front;
    for (int rank = 0; rank < SQUAD; ++rank) front.move(network, rank, rank);
    for (int left = network.neuron_count; left;) {
        const Front before = front;
        for (int rank = 0; rank < SQUAD; ++rank) {
            const Quad quad = *place++ = next_quad(network, rank, before, front);
            left -= quad.role() != PARTIAL;
        }
    }
    Quad last{};
    last.back = Packed::of(0, 0, END);
    do *place++ = last;
    while ((place - first) % (SQUAD * BAR));
}
