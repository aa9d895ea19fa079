#include "policy/retention.h"

static int64_t limit_of(const struct settings *settings, enum setting_id id)
{
    return MAX(settings_number(settings, id), RETENTION_UNLIMITED);
}

struct retention retention_of(const struct settings *settings)
{
    bool deletes = settings_list_has(settings, SETTING_CLEANUP_POLICY, "delete");
    bool table_follows = settings->values[SETTING_TABLE_RETENTION_MS] == NULL;
    int64_t ms = deletes ? limit_of(settings, SETTING_RETENTION_MS) : RETENTION_UNLIMITED;
    return (struct retention){
        .ms = ms,
        .partition_bytes =
            deletes ? limit_of(settings, SETTING_RETENTION_BYTES) : RETENTION_UNLIMITED,
        .deletes = deletes,
        .compacts = settings_list_has(settings, SETTING_CLEANUP_POLICY, "compact"),
        .tombstone_ms = settings_number(settings, SETTING_TOMBSTONE_MS),
        .compaction_lag_ms_min = settings_number(settings, SETTING_COMPACTION_LAG_MS_MIN),
        .compaction_lag_ms_max = settings_number(settings, SETTING_COMPACTION_LAG_MS_MAX),
        .dirty_ratio_min = settings_ratio(settings, SETTING_DIRTY_RATIO_MIN),
        .table_follows = table_follows,
        .table_ms = table_follows ? ms : limit_of(settings, SETTING_TABLE_RETENTION_MS),
    };
}
