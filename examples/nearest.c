/*
 * Named buffers. One process uploads a matrix of unit vectors and publishes it. Then 200 forked
 * workers, none with a CUDA context or a copy of the matrix, each find the row nearest to a query.
 * Those whose searches arrive together share one pass over the matrix.
 *
 * The workers hold the matrix open until standard input ends, so that `gpuoffloadctl status` can
 * show what they cost.
 */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum {
    WORKERS = 200,
    ROWS = 512,
    COLUMNS = 64
};

/* Stands in for a model's embedding. */
static void embed(int item, float *vector)
{
    for (int i = 0; i < COLUMNS; i += 2) {
        vector[i] = cosf(0.01f * (float)(item * (i + 1))) / sqrtf(COLUMNS / 2.0f);
        vector[i + 1] = sinf(0.01f * (float)(item * (i + 1))) / sqrtf(COLUMNS / 2.0f);
    }
}

static void matrix_publish(void)
{
    static float rows[ROWS][COLUMNS];
    for (int row = 0; row < ROWS; row++)
        embed(row, rows[row]);

    struct gpuoffload *gpu;
    struct gpuoffload_buffer *matrix;
    struct gpuoffload_layout layout = {.size = sizeof layout,
                                       .dtype = GPUOFFLOAD_FLOAT32,
                                       .rank = 2,
                                       .shape = (uint64_t[]){ROWS, COLUMNS}};
    check(gpuoffload_connect(NULL, &gpu));
    check(gpuoffload_device_buffer_new(gpu, GPUOFFLOAD_DEFAULT_DEVICE, sizeof rows, &matrix));
    check(gpuoffload_upload(gpuoffload_default_stream(gpu), matrix, 0, rows, sizeof rows));
    check(gpuoffload_publish(matrix, "embeddings", &layout, NULL));
    gpuoffload_buffer_free(matrix); /* the name keeps it, until `gpuoffloadctl rm embeddings` */
    gpuoffload_disconnect(gpu);
}

/* One host buffer holds what goes to the daemon and what comes back. */
struct exchange {
    float query[COLUMNS];
    double score;
    int64_t row;
};

static int64_t nearest_row(struct gpuoffload *gpu, struct gpuoffload_buffer *matrix, int item)
{
    struct gpuoffload_stream *stream;
    struct gpuoffload_buffer *buffer;
    check(gpuoffload_stream_new(gpu, gpuoffload_buffer_device(matrix), &stream));
    check(gpuoffload_host_buffer_new(gpu, sizeof(struct exchange), 0, &buffer));
    struct exchange *exchange = gpuoffload_buffer_data(buffer);
    embed(item, exchange->query);

    struct gpuoffload_view query = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT32, COLUMNS);
    struct gpuoffload_view scores = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT64, 1);
    struct gpuoffload_view rows = gpuoffload_vector(buffer, GPUOFFLOAD_INT64, 1);
    scores.offset = offsetof(struct exchange, score);
    rows.offset = offsetof(struct exchange, row);
    struct gpuoffload_submit blocking = {.size = sizeof blocking, .flags = GPUOFFLOAD_BLOCK};
    check(gpuoffload_search(stream, scores, rows, gpuoffload_buffer_view(matrix), query, NULL,
                            &blocking));
    int64_t row = exchange->row;

    gpuoffload_buffer_free(buffer);
    gpuoffload_stream_free(stream);
    return row;
}

static int worker_run(int number)
{
    struct gpuoffload *gpu;
    struct gpuoffload_buffer *matrix;
    check(gpuoffload_connect(NULL, &gpu));
    check(gpuoffload_open(gpu, "embeddings", 60000, &matrix)); /* waits for the name to appear */
    printf("worker %d: row %d\n", number, (int)nearest_row(gpu, matrix, 2 * number + 1));
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    gpuoffload_buffer_free(matrix);
    gpuoffload_disconnect(gpu);
    return EXIT_SUCCESS;
}

int main(void)
{
    for (int number = 0; number < WORKERS; number++) {
        pid_t child = fork();
        if (child == 0)
            return worker_run(number);
        if (child < 0) {
            perror("fork");
            return EXIT_FAILURE;
        }
    }
    matrix_publish();
    int status, failures = 0;
    while (wait(&status) > 0)
        failures += status != 0;
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
