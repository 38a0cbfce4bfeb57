// A network as a run of records of one size, so that the threads of a warp take the same path whatever networks they
// have. Two wide loads bring all that a record needs, where the flat layout takes a dozen that wait for each other.

enum Role { PARTIAL, CLOSING, GENERAL, END };  // only a squad needs to be told of the END

// Two places in a warp's values and a small number, in one word. Places are multiples of WARP, so the number fits in
// the lowest bits of one. Bit fields would take twice the instructions to read.
struct Packed {
    unsigned bits;

    __device__ static Packed of(unsigned low_point, unsigned high_point, unsigned number) {
        return {high_point * WARP << 16 | low_point * WARP | number % WARP};
    }
    __device__ int low() const { return bits & (0x10000 - WARP); }
    __device__ int high() const { return bits >> 16; }
    __device__ int number() const { return bits % WARP; }
};

// Four terms of a neuron's sum. The neuron's last quad closes it; a GENERAL one leaves the neuron to run_neuron.
// Points count from 1 here, and unused terms read point 0, where a zero is kept.
struct alignas(16) Quad {
    float weights[4];
    Packed front, back;
    float bias, response;

    __device__ int activation() const { return front.number(); }
    __device__ int role() const { return back.number(); }
};

// A neuron takes at most one quad more than a quarter of its connections, so these places leave each network room.
__device__ long long first_quad(const Layout& layout, long long genome) {
    const long long* first = layout.offsets + 3 * genome;
    return first[NEURONS] + first[CONNECTIONS] / 4;
}

__device__ Quad* quads_of(const Layout& layout, const Work& work, long long genome) {
    return reinterpret_cast<Quad*>(work.scratch) + first_quad(layout, genome);
}

// In loads of 16 bytes, through the read-only cache.
template <class Record>
__device__ Record loaded(const Record* address) {
    union {
        uint4 parts[sizeof(Record) / 16];
        Record record;
    } both;
    for (int i = 0; i < sizeof(Record) / 16; ++i) both.parts[i] = __ldg(reinterpret_cast<const uint4*>(address) + i);
    return both.record;
}

// Into the second cache, from which the quads of large networks would otherwise have dropped since the last step.
__device__ void prefetch(const Quad* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

__device__ bool is_plain(const Neuron& neuron) { return neuron.aggregation == SUM && neuron.activation < WARP; }

__device__ Quad quad_from(const Network& network, int n, int begin, int end) {
    const Neuron neuron = network.neurons[n];
    Quad quad{};
    int points[4] = {};
    for (int i = 0; i < 4; ++i)
        if (begin + i < end) quad.weights[i] = network.weights[begin + i], points[i] = network.points[begin + i] + 1;
    quad.front = Packed::of(points[0], points[1], neuron.activation);
    quad.back = Packed::of(points[2], points[3], !is_plain(neuron) ? GENERAL : begin + 4 < end ? PARTIAL : CLOSING);
    quad.bias = network.biases[n], quad.response = neuron.response;
    return quad;
}

extern "C" __global__ void write_quads(Layout layout, Work work) {
    const long long genome = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (genome >= work.count) return;
    const Network network = network_of(layout, genome);
    Quad* place = quads_of(layout, work, genome);
    for (int n = 0, begin = 0; n < network.neuron_count;) {
        const int end = network.neurons[n].connections_end;
        const Quad quad = quad_from(network, n, begin, end);
        *place++ = quad;
        begin = quad.role() == PARTIAL ? begin + 4 : end;
        n += quad.role() != PARTIAL;
    }
}
