/*
 * One rank of test_merge.py. Each rank searches its own piece of one matrix, and the merged hits
 * must be those of a search of the whole. Then one rank's list is spoiled, which all must hear of.
 */
#include <err.h>
#include <gpuoffload_mpi.h>

#include "examples/check.h"

enum {
    ROWS = 60,
    COLUMNS = 3,
    QUERIES = 4,
    K = 20
};

struct memory {
    double scores[QUERIES][K];
    int64_t rows[QUERIES][K];
    int8_t matrix[ROWS][COLUMNS];
};

static struct gpuoffload_view part(struct gpuoffload_buffer *buffer, size_t offset,
                                   enum gpuoffload_dtype dtype, uint64_t rows, uint64_t columns)
{
    struct gpuoffload_view view = gpuoffload_array(buffer, dtype, 2, (uint64_t[]){rows, columns});
    view.offset = offset;
    return view;
}

/* The queries are the first rows of the matrix. */
static void piece_search(struct gpuoffload *gpu, struct gpuoffload_buffer *buffer, uint64_t first,
                         uint64_t end)
{
    struct gpuoffload_view matrix =
        part(buffer, offsetof(struct memory, matrix), GPUOFFLOAD_INT8, ROWS, COLUMNS);
    struct gpuoffload_search_options options = {
        .size = sizeof options, .metric = GPUOFFLOAD_METRIC_L2, .first_row = first};
    check(gpuoffload_search(
        gpuoffload_default_stream(gpu), part(buffer, 0, GPUOFFLOAD_FLOAT64, QUERIES, K),
        part(buffer, offsetof(struct memory, rows), GPUOFFLOAD_INT64, QUERIES, K),
        gpuoffload_slice(matrix, 0, first, end - first, 1),
        gpuoffload_slice(matrix, 0, 0, QUERIES, 1), &options, NULL));
    check(gpuoffload_wait(gpu, GPUOFFLOAD_FOREVER));
}

static int lists_merge(const struct gpuoffload_best *best, const char **message)
{
    static char kept[sizeof(struct gpuoffload_partial)];
    struct gpuoffload_mpi_best mpi;
    if (gpuoffload_mpi_best_init(&mpi, best) != MPI_SUCCESS)
        errx(1, "gpuoffload_mpi_best_init() failed");
    gpuoffload_mpi_best_pack(&mpi, best, 0);
    MPI_Allreduce(MPI_IN_PLACE, mpi.record, 1, mpi.type, mpi.merge, MPI_COMM_WORLD);
    int status = gpuoffload_mpi_best_unpack(&mpi, best, message);
    snprintf(kept, sizeof kept, "%s", *message);
    *message = kept;
    gpuoffload_mpi_best_free(&mpi);
    return status;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    struct gpuoffload *gpu;
    struct gpuoffload_buffer *buffer;
    check(gpuoffload_connect(NULL, &gpu));
    check(gpuoffload_host_buffer_new(gpu, sizeof(struct memory), 0, &buffer));
    struct memory *memory = gpuoffload_buffer_data(buffer);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        memory->matrix[i / COLUMNS][i % COLUMNS] = (int8_t)(i * i % 7);
    piece_search(gpu, buffer, 0, ROWS);
    struct memory whole = *memory;

    piece_search(gpu, buffer, (uint64_t)(ROWS * rank / ranks),
                 (uint64_t)(ROWS * (rank + 1) / ranks));
    struct gpuoffload_best best = {
        sizeof best, GPUOFFLOAD_FLOAT64, GPUOFFLOAD_BEST_SMALLEST, QUERIES,
        K,           memory->scores,     memory->rows[0]};
    const char *message;
    if (lists_merge(&best, &message) != 0)
        errx(1, "%s", message);
    for (int i = 0; i < QUERIES * K; i++)
        if (whole.rows[i / K][i % K] != memory->rows[i / K][i % K] ||
            whole.scores[i / K][i % K] != memory->scores[i / K][i % K])
            errx(1, "merged hit %d is wrong", i);

    if (rank == 1)
        memory->scores[2][0] = 1e9;
    if (lists_merge(&best, &message) != -EINVAL || !strstr(message, "list 2 is out of order"))
        errx(1, "a spoiled list gave '%s'", message);
    gpuoffload_buffer_free(buffer);
    gpuoffload_disconnect(gpu);
    MPI_Finalize();
    return 0;
}
