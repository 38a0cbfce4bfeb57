// From a network's outputs to one number of its action, by the rules that are compiled from decoding.py.

// It mirrors episodes.py.
struct Head {
    int kind, first, count;
    double centre, radius, low, high;
};

// `outputs` gives each output by its index, and says which range from 0 to 1. Clears `finite` if one is not.
template <class Outputs>
__device__ Real decode(const Head& head, const Outputs& outputs, bool& finite) {
    float highest = outputs[head.first];
    finite &= isfinite(highest);
    if (DISCRETE || head.kind == CHOICE) {
        int best = 0;
#pragma unroll 1
        for (int option = 1; option < head.count; ++option) {
            const float output = outputs[head.first + option];
            finite &= isfinite(output);
            if (outranks(output, highest)) best = option, highest = output;
        }
        return (Real)head.centre + best;
    }
    const Real signal = signal_of(highest, outputs.unit_range(head.first));
    if (head.kind == SWITCH) return binary_action(signal);
    return continuous_action(signal, head.centre, head.radius, head.low, head.high);
}
