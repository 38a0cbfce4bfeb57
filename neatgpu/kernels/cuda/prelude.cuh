// What the transpiler's output relies on.
#include "cupy/float16.cuh"
#include "cupy/carray.cuh"

#ifndef CUDART_INF_F
#define CUDART_INF_F __int_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __int_as_float(0x7fffffff)
#endif
