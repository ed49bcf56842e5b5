/* Gives `{schema}` for a table to be made from the uploaded file, once it is sure that such a table
 * would take every row. It touches no store. */
#include "daemon/maintenance/data/upload.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/data/infer.h"
#include "proto/definition.h"

static int check_request(const json_t *request, struct error *err)
{
    return json_check_keys(request, (const char *[]){NULL}, err);
}

static struct table_config *config_for(json_t *schema)
{
    json_auto_t *protocol = protocol_choose(protocol_needed(schema, NULL));
    json_auto_t *metadata = json_object();

    metadata_set_schema(metadata, schema, MAPPING_NONE);
    return table_config_new(protocol, metadata);
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(upload_done) struct upload upload = {0};
    json_auto_t *schema = NULL;

    if (upload_open(&upload, task, err) < 0 || schema_infer(upload.file->root, &schema, err) < 0)
        return -1;

    CLEANUP(table_config_unrefp) struct table_config *config = config_for(schema);
    CLEANUP(layout_freep) struct layout *layout = NULL;
    if (layout_new(config, NULL, &layout, err) < 0 || upload_write(&upload, layout, NULL, err) < 0)
        return -1;
    *ret_result = json_pack("{sO}", "schema", schema);
    return 0;
}

const struct task_type task_inspect = {
    .name = "inspect", .traits = TASK_READ_ONLY, .check = check_request, .run = run};
