/* Sends searches. */
#include "client/library/support/sized_struct.h"
#include "client/library/work/program.h"

int gpuoffload_search(struct gpuoffload_stream *stream, struct gpuoffload_view scores,
                      struct gpuoffload_view rows, struct gpuoffload_view matrix,
                      struct gpuoffload_view queries,
                      const struct gpuoffload_search_options *options,
                      const struct gpuoffload_submit *submit)
{
    struct submission submission;
    struct gpuoffload_search_options settings;
    int status = submission_begin(&submission, stream, submit);
    if (status == 0)
        status = sized_read(&settings, options, SIZED(gpuoffload_search_options, first_row));
    if (status != 0)
        return status;
    struct program_message program;
    program_message_init(&program);
    WireSearch search = WIRE(SEARCH__INIT);
    search.scores = submission_view(&submission, &scores, "array of scores");
    search.rows = submission_view(&submission, &rows, "array of rows");
    search.matrix = submission_view(&submission, &matrix, "matrix");
    search.queries = submission_view(&submission, &queries, "query");
    if (settings.filter.buffer)
        search.filter =
            program_add_operand(&program, &submission, RESULT_SOURCE, &settings.filter, "filter");
    search.program = program_finish(&program, &submission);
    search.metric = settings.metric;
    search.first_row = settings.first_row;
    submission.request.kind_case = WIRE(REQUEST__KIND_SEARCH);
    submission.request.search = &search;
    return submission_send(&submission);
}
