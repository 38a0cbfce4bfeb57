// The forward pass with one thread for each connection and row, and atomic sums. Values are (points, rows).

extern "C" __global__ void add_connections(
    const int* connection_points, const int* connection_neuron_i, const float* weights, float* values, int rows) {
    const long long c = blockIdx.x, row = blockIdx.y * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const float term = weights[c] * values[connection_points[c] * (long long)rows + row];
    atomicAdd(values + connection_neuron_i[c] * (long long)rows + row, term);
}

extern "C" __global__ void activate(const int* points, const float* biases, float* values, int rows) {
    const long long n = blockIdx.x, row = blockIdx.y * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float& value = values[points[n] * (long long)rows + row];
    value = tanhf(value + biases[n]);
}
