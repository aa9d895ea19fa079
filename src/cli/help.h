/* Help, on stdout. */
#pragma once

#include "cli/command.h"

void help_print_command(const struct command *command);

/* The commands whose first word is `group`, or all of them for NULL. */
void help_print_list(const struct command *const *commands, size_t count, const char *group);

/* The command's second word if its first is `group`, or else NULL. */
const char *command_verb(const struct command *command, const char *group);
