// For kernels whose blocks are one warp.

constexpr int WARP = 32;

// Every lane gets the same bits.
__device__ float warp_total(float value) {
    for (int distance = WARP / 2; distance; distance /= 2) value += __shfl_xor_sync(0xffffffffu, value, distance);
    return value;
}

struct Warp {
    __device__ static bool all(bool own) { return __all_sync(0xffffffffu, own); }
};
