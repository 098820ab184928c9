# Language level, warnings and output folders for every C target.

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include_directories(BEFORE ${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE GPUOFFLOAD_VERSION_TEXT="${PROJECT_VERSION}")

# A fused multiply-add rounds once where the definitions in compute/ round twice. Link-time
# optimisation could move arithmetic across a change of floating-point mode, and linking with
# -ffast-math flushes subnormals in the whole process. Clang warns if the first two are swapped.
set(strict_arithmetic -ffp-contract=off -fno-fast-math -fno-math-errno -fno-lto)
add_link_options(-fno-fast-math)
# To win over a parent project's options these must come last, and CMake keeps the first of repeats.
get_directory_property(inherited COMPILE_OPTIONS)
list(REMOVE_ITEM inherited ${strict_arithmetic})
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS ${inherited} ${strict_arithmetic})

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat=2 -Wundef -Wno-missing-field-initializers)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # Messages are cut to their buffers on purpose.
    add_compile_options(-Wno-format-truncation)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
        # A request zeroes many small structs, and the C library starts far sooner than `rep stos`.
        add_compile_options(-mstringop-strategy=libcall)
    endif()
endif()
if(GPUOFFLOAD_WERROR)
    add_compile_options(-Werror)
endif()

if(GPUOFFLOAD_SANITIZE)
    # -O1 -g1 compiles in half the time, and a report needs only line numbers.
    add_compile_options(-fsanitize=${GPUOFFLOAD_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -O1 -g1)
    add_link_options(-fsanitize=${GPUOFFLOAD_SANITIZE})
endif()
