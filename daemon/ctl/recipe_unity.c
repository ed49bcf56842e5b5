/* Settings for engines that find tables by name, through the Unity Catalog API. */
#include "daemon/ctl/recipe.h"
#include "lib/text.h"

static void set_catalog_option(struct recipe *recipe, const struct recipe_facts *facts,
                               const char *suffix, const char *value)
{
    CLEANUP(freep) char *key = xasprintf("spark.sql.catalog.%s%s", facts->catalog, suffix);

    json_object_set_new(recipe->settings, key, json_string(value));
}

int recipe_spark_unity(struct recipe *recipe, const struct recipe_facts *facts,
                       UNUSED struct error *err)
{
    recipe_aim_spark_at_gateway(recipe, facts);
    set_catalog_option(recipe, facts, "", "io.unitycatalog.spark.UCSingleCatalog");
    set_catalog_option(recipe, facts, ".uri", facts->api_url);
    set_catalog_option(recipe, facts, ".token", recipe_secret(facts));
    json_object_set_new(recipe->settings, "spark.sql.defaultCatalog", json_string(facts->catalog));
    recipe_note(recipe,
                "Spark needs io.unitycatalog:unitycatalog-spark beside Delta and hadoop-aws.");
    recipe_note(recipe,
                "On a managed table Spark retries a lost race for a version. On an external "
                "table in S3, a lost race fails the job.");
    return 0;
}

int recipe_delta_rs_unity(struct recipe *recipe, const struct recipe_facts *facts,
                          UNUSED struct error *err)
{
    const char *plain = facts->tls ? "false" : "true";

    json_object_update_new(
        recipe->settings,
        json_pack("{ss ss ss ss ss ss}", "unity_workspace_url", facts->api_url,
                  "unity_access_token", recipe_secret(facts), "unity_allow_http_url",
                  text_after(facts->api_url, "http://") ? "true" : "false", "AWS_ENDPOINT_URL",
                  facts->gateway_url, "AWS_ALLOW_HTTP", plain, "AWS_REGION", ANY_REGION));
    recipe_note(recipe, "Pass this object as storage_options, and open uc://CATALOG.SCHEMA.TABLE.");
    recipe_trust_through_environment(recipe, facts);
    return 0;
}

int recipe_polars_unity(struct recipe *recipe, const struct recipe_facts *facts,
                        UNUSED struct error *err)
{
    json_object_set_new(recipe->settings, "catalog",
                        json_pack("{ss ss sb}", "workspace_url", facts->api_url, "bearer_token",
                                  recipe_secret(facts), "require_https",
                                  !text_after(facts->api_url, "http://")));
    json_object_set_new(recipe->settings, "storage_options",
                        json_pack("{ss ss ss}", "aws_endpoint_url", facts->gateway_url,
                                  "aws_allow_http", facts->tls ? "false" : "true", "aws_region",
                                  ANY_REGION));
    recipe_note(recipe, "Give polars.Catalog the arguments in \"catalog\", and scan_table or "
                        "write_table the \"storage_options\". Polars cannot open a managed table.");
    recipe_trust_through_environment(recipe, facts);
    return 0;
}

int recipe_duckdb_unity(struct recipe *recipe, const struct recipe_facts *facts,
                        UNUSED struct error *err)
{
    json_object_update_new(recipe->settings, json_pack("{ss ss ss ss}", "ENDPOINT", facts->api_url,
                                                       "TOKEN", recipe_secret(facts), "AWS_REGION",
                                                       ANY_REGION, "CATALOG", facts->catalog));
    recipe_note(recipe, "DuckDB needs its httpfs, delta and unity_catalog extensions.");
    recipe_note(recipe, "DuckDB would send vended keys to AWS, not to the gateway. Before reading "
                        "a table in S3, create the secret of --via gateway under a name that "
                        "starts with a digit, with the table's location as its SCOPE.");
    recipe_trust_through_environment(recipe, facts);
    return 0;
}
