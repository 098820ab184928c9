/* gpuoffloadctl: finds the command, checks how it was called, and runs it. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/standard_descriptors.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/terminal/report.h"
#include "client/ctl/terminal/text.h"

static const struct command *const commands[] = {
    &status_command,     //
    &reduce_command,     //
    &search_command,     //
    &topk_command,       //
    &quantile_command,   //
    &store_command,      //
    &put_command,        //
    &append_command,     //
    &update_command,     //
    &get_command,        //
    &ls_command,         //
    &rm_command,         //
    &metrics_command,    //
    &selftest_command,   //
    &tune_command,       //
    &disconnect_command, //
    NULL,
};

static void program_print_help(void)
{
    puts("Usage: gpuoffloadctl COMMAND [ARGUMENT...] [OPTION...]\n"
         "Reduce arrays through gpuoffloadd, share them by name, and see what it is doing.\n\n"
         "Commands:");
    for (const struct command *const *command = commands; *command; command++)
        printf("  %-19s%s\n", (*command)->name, (*command)->summary);
    putchar('\n');
    options_print_help(OPTIONS_COMMON);
    puts("\nExamples:\n"
         "  gpuoffloadctl reduce mean,std,histogram data.npy\n"
         "  gpuoffloadctl put table data.npy && gpuoffloadctl reduce max @table --axis 0\n"
         "  gpuoffloadd -- gpuoffloadctl reduce sum data.npy    # with a private daemon\n"
         "  gpuoffloadctl reduce --help\n\n"
         "The exit status is 0, or 1 for a failure, or 2 for wrong usage.");
}

static void command_print_help(const struct command *command)
{
    printf("Usage: gpuoffloadctl %s %s%s[OPTION...]\n%s.\n\n", command->name, command->arguments,
           *command->arguments ? " " : "", command->summary);
    options_print_help(command->options | OPTIONS_COMMON);
    printf("\n%s", command->help);
}

static struct text command_choices(void)
{
    struct text choices = {""};
    for (const struct command *const *command = commands; *command; command++)
        text_append(&choices, "%s%s", command == commands ? "" : ", ", (*command)->name);
    return choices;
}

/* Takes the command off the front of the arguments. NULL if there is none. */
static const struct command *command_take(struct invocation *invocation)
{
    if (invocation->argument_count == 0)
        return NULL;
    const char *name = *invocation->arguments++;
    invocation->argument_count--;
    if (strcmp(name, "help") == 0) {
        invocation->options[OPTION_HELP] = "";
        return command_take(invocation);
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(name, (*command)->name) == 0)
            return *command;
    options_check(&(struct invocation){.unknown_option = invocation->unknown_option},
                  OPTIONS_COMMON);
    fail_usage("unknown command '%s'; the commands are %s", name, command_choices().chars);
}

static int command_run(const struct command *command, const struct invocation *invocation)
{
    report_set_command(command->name);
    options_check(invocation, command->options | OPTIONS_COMMON);
    int expected = *command->arguments != '\0';
    for (const char *at = command->arguments; *at; at++)
        expected += at[0] == ' ' && at[1] != '[';
    if (invocation->argument_count < expected)
        fail_usage("too few arguments: %s takes %s", command->name, command->arguments);
    if (invocation->argument_count > expected && !strstr(command->arguments, " ["))
        fail_usage("unexpected argument '%s': %s takes %s", invocation->arguments[expected],
                   command->name, expected ? command->arguments : "none");
    return command->run(invocation);
}

static void process_prepare(void)
{
    if (!standard_descriptors_fill())
        fail("cannot open /dev/null: %s", strerror(errno));
    /* These become failed writes, which are reported and cleaned up after. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, 0);
    text_init();
}

int main(int argc, char **argv)
{
    process_prepare();
    struct invocation invocation;
    options_parse(&invocation, argc, argv);
    const struct command *command = command_take(&invocation);
    int status = EXIT_SUCCESS;
    if (invocation.options[OPTION_HELP] && command) {
        command_print_help(command);
    } else if (invocation.options[OPTION_HELP]) {
        program_print_help();
    } else if (invocation.options[OPTION_VERSION]) {
        puts("gpuoffloadctl " GPUOFFLOAD_VERSION_TEXT);
    } else if (command) {
        status = command_run(command, &invocation);
    } else {
        options_check(&invocation, OPTIONS_COMMON);
        fail_usage("no command was given; the commands are %s", command_choices().chars);
    }
    check_stdout();
    return status;
}
