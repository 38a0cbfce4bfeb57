// For kernels whose blocks are one warp.

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

// Every lane gets the same bits.
__device__ float warp_total(float value) {
    for (int distance = WARP / 2; distance; distance /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

struct Warp {
    __device__ static bool all(bool own) { return __all_sync(WHOLE_WARP, own); }
};
