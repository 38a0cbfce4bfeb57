// Keeping an episode from one shift to the next.

constexpr int STEPS_BETWEEN_LOOKS = 8;  // at the clock

// Copies one way or the other, so that both take the numbers in the same order.
template <bool SAVING>
struct Keeper {
    double* next;
    bool writes;

    template <class Number>
    __device__ void operator()(Number& number) {
        if (!SAVING) number = *next;
        else if (writes) *next = number;
        ++next;
    }
};

// Exchanges a job's state, its network's memory and some counts with the job's row in the shift.
template <bool SAVING, class Values, class... Counts>
__device__ void keep(
    const Shift& shift, long long job, const Network& network, const Values& values, float* state, Counts&... counts) {
    Values::wait();
    Keeper<SAVING> keeper{shift.saved + job * shift.saved_each, Values::rank() == 0};
    (keeper(counts), ...);
    for (int i = 0; i < STATE_SIZE; ++i) keeper(state[i]);
    if (Values::rank() == 0)
        for (int slot = 0; slot < network.memory_count; ++slot) keeper(values[network.memory_start() + slot]);
    Values::wait();
}
