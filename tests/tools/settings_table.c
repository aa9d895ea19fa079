/* Prints the two tables of docs/settings.md. */
#include "policy/settings.h"

#include <stdio.h>

static void print_values(const struct setting_definition *setting)
{
    static const char *const KINDS[] = {
        [SETTING_IS_TEXT] = "Text",
        [SETTING_IS_SWITCH] = "true, false",
        [SETTING_IS_RATIO] = "0 to 1",
        [SETTING_IS_LIST] = "A list",
    };
    if (setting->words)
        printf("%s%s", setting->type == SETTING_IS_LIST ? "Any or none of " : "", setting->words);
    else if (KINDS[setting->type])
        printf("%s", KINDS[setting->type]);
    else if (setting->min == INT64_MIN)
        printf("Any whole number");
    else if (setting->max == INT64_MAX)
        printf("From %lld", (long long)setting->min);
    else
        printf("%lld to %lld", (long long)setting->min, (long long)setting->max);
}

static void print_table(enum setting_id first, enum setting_id end)
{
    printf("| Setting | Default | Values | Meaning |\n|---|---|---|---|\n");
    for (enum setting_id id = first; id < end; id++) {
        const struct setting_definition *setting = setting_definition(id);
        const char *initial = setting->initial ? setting->initial : "Not set";
        printf("| `%s` | %s | ", setting->key, initial[0] ? initial : "Empty");
        print_values(setting);
        printf(" | %s |\n", setting->help);
    }
}

int main(void)
{
    print_table(0, SETTING_COUNT);
    printf("\n");
    print_table(SETTING_COUNT, SETTING_KNOWN_COUNT);
    return 0;
}
