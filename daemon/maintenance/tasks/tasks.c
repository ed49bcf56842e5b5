#include "daemon/maintenance/tasks/tasks.h"

#pragma weak task_checkpoint
#pragma weak task_cleanup
#pragma weak task_vacuum
#pragma weak task_check
#pragma weak task_restore
#pragma weak task_append
#pragma weak task_inspect
#pragma weak task_convert

static const struct task_type *const types[] = {
    &task_checkpoint, &task_cleanup, &task_vacuum,  &task_check,      &task_restore,
    &task_append,     &task_inspect, &task_convert, &task_properties,
};

const struct task_type *task_type_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (types[i] && text_equal(types[i]->name, name))
            return types[i];
    return NULL;
}
