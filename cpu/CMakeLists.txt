add_library(cpu_backend STATIC
    backend.c
    cpu_job.c
    gather.c
    group/stages.c
    histogram/histogram.c
    job_kinds.c
    knobs.c
    planes.c
    program/evaluator.c
    program/numbering.c
    quantile/quantile.c
    quantile/sorted_rows.c
    reduction/reduction.c
    reduction/refold.c
    reduction/strategy.c
    search/search.c
    store.c
    strategy.c
    thread_pool.c
    topk/shortlist.c
    topk/topk.c
    transfer.c
    walk.c
)
target_link_libraries(cpu_backend PUBLIC compute Threads::Threads)

# The compiler vectorises these loops, which it can only if comparisons are known not to trap.
set(plain_loops group/loops.c histogram/loops.c program/instruction_loops.c quantile/rank_loops.c
                search/loops.c topk/sieve.c)
if(NOT GPUOFFLOAD_SANITIZE)
    set_property(SOURCE ${plain_loops} PROPERTY COMPILE_OPTIONS -O3 -fno-trapping-math)
endif()

# These loops are vectors already. Vectorising their bookkeeping makes loads wait for stores.
set_property(SOURCE kernels.c PROPERTY COMPILE_OPTIONS -fno-tree-vectorize)

# These loops are so short that one which straddles a cache line loses a sixth of its speed.
set_property(SOURCE planes.c PROPERTY COMPILE_OPTIONS -falign-loops=64)

# These checks would double the time to compile the loops. ASan still checks every access.
if(GPUOFFLOAD_SANITIZE MATCHES "address.*undefined" AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE kernels.c program/instruction_loops.c search/loops.c
                 APPEND PROPERTY COMPILE_OPTIONS
                 -fno-sanitize=null,alignment,object-size,pointer-overflow
                 -fno-sanitize-address-use-after-scope)
endif()

# add_kernels(NAME FLAG...) compiles the vector loops once more, as the table kernels_NAME.
function(add_kernels name)
    add_library(cpu_kernels_${name} OBJECT kernels.c ${plain_loops})
    # Tracking variables through this much inlining would take longer than compiling it.
    target_compile_options(cpu_kernels_${name} PRIVATE ${ARGN} $<$<CONFIG:RelWithDebInfo>:-g1>)
    target_compile_definitions(cpu_kernels_${name} PRIVATE KERNELS=kernels_${name} KERNELS_NAME="${name}")
    if(GPUOFFLOAD_SANITIZE)
        target_compile_definitions(cpu_kernels_${name} PRIVATE COMPACT_LOOPS)
    endif()
    target_sources(cpu_backend PRIVATE $<TARGET_OBJECTS:cpu_kernels_${name}>)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_kernels(avx2 -mavx2 -mf16c -mfma)
    add_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mf16c -mfma)
endif()
