#include "daemon/maintenance/tasks/tasks.h"

static const struct task_type *const types[] = {
    &task_checkpoint, &task_cleanup,        &task_vacuum,  &task_check,      &task_restore,
    &task_append,     &task_inspect,        &task_convert, &task_properties, &task_optimize,
    &task_purge,      &task_spark_optimize, &task_erase,   &task_iceberg,
};

const struct task_type *task_type_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (text_equal(types[i]->name, name))
            return types[i];
    return NULL;
}

const struct task_type *task_type_at(size_t index)
{
    return index < ARRAY_LEN(types) ? types[index] : NULL;
}
