#include "cli/commands.h"

int main(int argc, char **argv)
{
    return (int)commands_run(argv + 1, argc > 0 ? (size_t)argc - 1 : 0);
}
