// For networks whose values leave room for only a few warps: SQUAD threads of one warp share a job's values, and take
// its neurons in turn. They read a quad each at every beat, and one whose terms are not ready gets an empty quad.
// They wait for the whole warp, some of which may have ended, so they need sm_70.
// The quads of BAR beats are loaded at once, while those of the last bar are summed.

constexpr int SQUAD_WARPS = 16;  // that a multiprocessor's registers must hold, so that shared memory is the limit
constexpr int TWO_BARS = 2 * BAR;

// Some thread moves on at every beat, so a network takes no more beats than it has quads, and the spare ones.
__device__ Quad* beats_of(const Layout& layout, const Work& work, long long genome) {
    return reinterpret_cast<Quad*>(work.scratch) + SQUAD * (first_quad(layout, genome) + SPARE_BEATS * genome);
}

struct Squad {
    static constexpr int rows = 1, JOBS = WARP / SQUAD;  // of a block, which is one warp
    float* zero;                                         // the values follow it
    const Quad* quads;
    bool has_usual_neurons = true;  // sums with built-in activations, which may be called on any number

    __device__ Squad(const Layout& layout, const Work& work, long long genome)
        : quads(beats_of(layout, work, genome) + rank()) {
        extern __shared__ float4 block_values[];
        zero = reinterpret_cast<float*>(block_values) + threadIdx.x / SQUAD;
        if (rank() == 0) *zero = 0.0f;
        const Network network = network_of(layout, genome);
        for (int n = rank(); n < network.neuron_count; n += SQUAD)
            has_usual_neurons &= is_plain(network.neurons[n]) && network.neurons[n].activation < BUILT_INS;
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
};

// One thread's quads for BAR beats.
struct Bar {
    Quad quads[BAR];

    __device__ Bar(const Quad* address) {
        for (int i = 0; i < BAR; ++i) quads[i] = loaded(address + SQUAD * i);
        for (int i = 0; i < BAR; ++i) prefetch(address + SQUAD * (PREFETCHED_QUADS / 2 + i));
    }
};

// The neuron that a thread works on, and its sum so far.
struct Sum {
    int n;
    float total;
};

template <bool USUAL>
__device__ void run_bar(const Network& network, const Squad& values, const Bar& bar, Sum& sum) {
#pragma unroll
    for (const Quad& quad : bar.quads) {
        add_terms(quad, values, &sum.total);
        const bool closes = quad.role() == CLOSING || (!USUAL && quad.role() == GENERAL);
        if (USUAL) {  // some thread of the warp closes a neuron at nearly every beat, so a branch would save nothing
            const float value = opaque(activate(quad.activation(), fmaf(quad.response, sum.total, quad.bias)));
            if (closes) values[network.inputs + sum.n] = value;
        } else if (closes) {
            close_neuron(network, values, quad, &sum.total, sum.n);
        }
        if (closes) sum = {sum.n + SQUAD, 0.0f};
        __syncwarp();
    }
}

// All threads of the warp that still play keep the beat, since waiting for a mask that is not constant is slow. A squad
// that is done stays on its last two bars, which are empty. Two take turns, or a copy would wait for each load at once.
template <bool USUAL>
__device__ void run_bars(const Network& network, const Squad& values) {
    const Quad* address = values.quads;
    Sum sum{Squad::rank(), 0.0f};
    __syncwarp();
    for (Bar first(address); __any_sync(WHOLE_WARP, first.quads[0].role() != END);) {
        const Bar second(address + SQUAD * BAR);
        if (first.quads[0].role() != END) address += SQUAD * TWO_BARS;
        run_bar<USUAL>(network, values, first, sum);
        first = Bar(address);
        run_bar<USUAL>(network, values, second, sum);
    }
}

__device__ void run_neurons(const Network& network, const Squad& values) {
    if (__all_sync(WHOLE_WARP, values.has_usual_neurons)) run_bars<true>(network, values);
    else run_bars<false>(network, values);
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

// Its activation is one that the kernel has, since that may be computed for nothing.
__device__ Quad empty_quad(const Network& network, Role role = PARTIAL) {
    Quad quad{};
    quad.front = Packed::of(0, 0, network.neurons[0].activation), quad.back = Packed::of(0, 0, role);
    return quad;
}

// A thread's quad for the beat that takes the squad from `before` to `after`.
__device__ Quad next_quad(const Network& network, int rank, const Front& before, Front& after) {
    const int n = before.neurons[rank], begin = before.connections[rank];
    if (n >= network.neuron_count) return empty_quad(network);
    const int end = network.neurons[n].connections_end;
    const Quad quad = quad_from(network, n, begin, end);
    if (!before.has_sources(network, begin, quad.role() == PARTIAL ? begin + 4 : end)) return empty_quad(network);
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
    while ((place - first) % (SQUAD * TWO_BARS)) *place++ = empty_quad(network);
    for (int i = 0; i < SQUAD * TWO_BARS; ++i) *place++ = empty_quad(network, END);
}
