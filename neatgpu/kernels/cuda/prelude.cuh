// What the compiler's output relies on.

#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __int_as_float(0x7fffffff)
#endif

// Set when an index lies outside its array. Element 0 is used instead, so that no other memory is touched.
__device__ float index_fault[1];

__device__ float rough_div(float a, float b) { return __fdividef(a, b); }

__device__ float rough_sqrt(float x) {
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(x));
    return root;
}

// Unlike __syncthreads(), this barrier may be reached from anywhere, and does not wait for threads that have ended.
__device__ void keep_pace() {
#if __CUDA_ARCH__ >= 700  // older cards have no such barrier, and go without
    asm volatile("barrier.sync 1;");
#endif
}

// The same number, though the optimiser cannot tell.
__device__ float opaque(float x) {
    asm volatile("" : "+f"(x));
    return x;
}
