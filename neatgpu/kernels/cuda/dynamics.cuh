// One neuron under a user's model or aggregation, as in cpu/dynamics.py. The functions own_... are generated.

// The memory slots of the recurrent connections. The model's follow them: each neuron's, then each connection's.
__device__ int recurrent_slots(const Network& network) {
    return network.memory_count - network.neuron_count * NEURON_SLOTS - network.connection_count * CONNECTION_SLOTS;
}

template <class Values>
__device__ Bases bases_of_neuron(const Network& network, const Values& values, int n) {
    Bases bases{};
    bases.stride = &values[1] - &values[0];
    bases.at[VALUE] = &values[network.inputs + n];
    bases.at[NODE_STATE] = &values[network.memory_start() + recurrent_slots(network) + n * NEURON_SLOTS];
    bases.at[NODE_ATTRIBUTES] = network.neuron_attributes + n * NEURON_COLUMNS;
    return bases;
}

template <class Values>
__device__ Bases with_connection(Bases bases, const Network& network, const Values& values, int c) {
    const int first_slot = network.memory_start() + network.memory_count - network.connection_count * CONNECTION_SLOTS;
    bases.at[SOURCE] = &values[__ldg(network.points + c)];
    bases.at[CONNECTION_STATE] = &values[first_slot + c * CONNECTION_SLOTS];
    bases.at[CONNECTION_ATTRIBUTES] = network.connection_attributes + (long long)c * CONNECTION_COLUMNS;
    bases.at[WEIGHT] = const_cast<float*>(network.weights + c);
    return bases;
}

// It writes only the neuron's value, its state and that of its connections, so neurons of one depth cannot collide.
template <class Values>
__device__ void run_own_neuron(const Network& network, const Values& values, int n, const Neuron& neuron, int begin) {
    const Bases bases = bases_of_neuron(network, values, n);
    const int kind = neuron.aggregation, end = neuron.connections_end;
    float& value = *bases.at[VALUE];
    if (own_start(kind, value)) {
        for (int c = begin; c < end; ++c) own_gather(kind, with_connection(bases, network, values, c));
        own_finish(kind, bases);
    } else {
        value = aggregate(kind, network, values, begin, end);
    }
    value = fmaf(neuron.response, value, __ldg(network.biases + n));
    own_neuron(0, bases);
    value = activate(neuron.activation, value);
    for (int c = begin; LEARNS && c < end; ++c) own_update(0, with_connection(bases, network, values, c));
}
