/* All kernels compile as one unit, so that every cubin comes from one PTX text. */
#include "cuda/kernels/copy.cu"
#include "cuda/kernels/general.cu"
#include "cuda/kernels/histogram.cu"
#include "cuda/kernels/merge.cu"
#include "cuda/kernels/reduce.cu"
