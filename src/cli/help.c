#include "cli/help.h"

#include "base/text.h"
#include "cli/print.h"

static void print_example(const char *lines)
{
    printf("\nExample:\n");
    for (struct slice rest = slice_of_text(lines); rest.data;) {
        struct slice line = text_split(&rest, '\n');
        printf("  %.*s\n", SLICE_PRINT(line));
    }
}

void help_print_command(const struct command *command)
{
    printf("%s.\n\nUsage: tarn %s%s%s [FLAG...]\n", command->summary, command->name,
           command->operands ? " " : "", command->operands ? command->operands : "");
    if (command->details)
        printf("\n%s\n", command->details);

    printf("\nFlags:\n");
    struct grid grid = {.columns = 2, .indent = "  "};
    const struct flag *flag;
    for (size_t i = 0; (flag = command_flag(command, i)) != NULL; i++) {
        if (flag->unavailable)
            continue;
        grid_cell(&grid, "--%s%s%s", flag->name, flag->value ? " " : "",
                  flag->value ? flag->value : "");
        grid_cell(&grid, "%s%s", flag->help, flag->repeats ? "; may be repeated" : "");
    }
    grid_print(&grid);

    if (command->print_more_help)
        command->print_more_help();
    print_example(command->example);
}

const char *command_verb(const struct command *command, const char *group)
{
    size_t size = strlen(group);
    bool inside = strncmp(command->name, group, size) == 0 && command->name[size] == ' ';
    return inside ? command->name + size + 1 : NULL;
}

void help_print_list(const struct command *const *commands, size_t count, const char *group)
{
    if (group == NULL)
        printf("Tarn is a Kafka broker in which every topic is an Iceberg table.\n\n");
    printf("Usage: tarn COMMAND [FLAG...]\n\nCommands:\n");
    struct grid grid = {.columns = 2, .indent = "  "};
    for (size_t i = 0; i < count; i++) {
        if (group && command_verb(commands[i], group) == NULL)
            continue;
        grid_cell(&grid, "%s", commands[i]->name);
        grid_cell(&grid, "%s", commands[i]->summary);
    }
    grid_print(&grid);
    print_example(group ? "tarn topic create orders --partitions 3\n"
                          "tarn topic describe orders"
                        : "tarn serve &\n"
                          "echo '{\"id\": 1, \"city\": \"Oslo\"}' | tarn produce orders\n"
                          "tarn connect duckdb orders | duckdb");
    printf("\n`tarn COMMAND --help` says more, and `tarn --version` prints the version.\n");
}
