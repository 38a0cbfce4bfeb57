// Decoding a whole table of outputs. A thread does one head in one lane. The record mirrors actions.py.

struct Table {
    const Head* heads;
    const bool* unit_ranges;  // (networks, outputs)
    const float* outputs;     // (networks, lanes, outputs)
    double* actions;          // (networks, lanes, heads)
    long long rows, lanes, output_count, head_count;
};

struct Row {
    const float* outputs;
    const bool* unit_ranges;

    __device__ float operator[](int i) const { return outputs[i]; }
    __device__ bool unit_range(int i) const { return unit_ranges[i]; }
};

extern "C" __global__ void decode_table(Table table) {
    const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x, row = index / table.head_count;
    if (row >= table.rows) return;
    const long long width = table.output_count;
    const Row own{table.outputs + row * width, table.unit_ranges + row / table.lanes * width};
    bool finite = true;
    table.actions[index] = decode(table.heads[index % table.head_count], own, finite);
}
