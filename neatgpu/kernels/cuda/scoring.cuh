// The costs that a propagation computes on its way, for one row. costs.py is their reference.

// One row of a table whose last axis counts the rows.
template <class Number>
struct Row {
    Number* first;
    long long rows;

    __device__ Number& operator[](int i) const { return first[i * rows]; }
};

// What one output adds to the row's loss, and the derivative of the row's loss by that output.
struct Score {
    float loss, gradient;
};

struct Softmax {
    float highest, log_partition, mass;
};

__device__ Softmax softmax_of(const int* points, int outputs, const Column& values, const Row<const float>& target) {
    float highest = values[points[0]], partition = 0.0f, mass = 0.0f;
    for (int i = 1; i < outputs; ++i) highest = fmaxf(highest, values[points[i]]);
    for (int i = 0; i < outputs; ++i) partition += expf(values[points[i]] - highest), mass += target[i];
    return {highest, logf(partition), mass};
}

// `share` is one over the number of outputs.
__device__ Score score(int scoring, float y, float target, float share, const Softmax& softmax) {
    if (scoring == MSE) return {share * (y - target) * (y - target), 2.0f * share * (y - target)};
    if (scoring == SIGMOID_CROSS_ENTROPY) {
        const float small = expf(-fabsf(y)), probability = (y < 0.0f ? small : 1.0f) / (1.0f + small);
        return {share * (fmaxf(y, 0.0f) - y * target + log1pf(small)), share * (probability - target)};
    }
    if (scoring == SOFTMAX_CROSS_ENTROPY) {
        const float log_probability = y - softmax.highest - softmax.log_partition;
        return {-target * log_probability, expf(log_probability) * softmax.mass - target};
    }
    return {0.0f, target};
}
