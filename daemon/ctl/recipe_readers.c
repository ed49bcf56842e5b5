/* Settings for readers that do not speak Delta's log: Iceberg and Delta Sharing clients. */
#include "daemon/ctl/recipe.h"

int recipe_iceberg(struct recipe *recipe, const struct recipe_facts *facts,
                   UNUSED struct error *err)
{
    json_object_update_new(recipe->settings,
                           json_pack("{ss ss+ ss ss}", "type", "rest", "uri", facts->api_url,
                                     "/iceberg", "warehouse", facts->catalog, "token",
                                     recipe_secret(facts)));
    if (facts->ca_file)
        json_object_set_new(recipe->settings, "ssl", json_pack("{ss}", "cabundle", facts->ca_file));
    recipe_note(recipe, "Pass this object to pyiceberg: load_catalog(\"deltad\", **settings). For "
                        "DuckDB, run: deltactl connect iceberg --via duckdb");
    recipe_trust_through_environment(recipe, facts);
    return 0;
}

int recipe_duckdb_iceberg(struct recipe *recipe, const struct recipe_facts *facts,
                          UNUSED struct error *err)
{
    json_object_update_new(recipe->settings,
                           json_pack("{ss+ ss ss}", "ENDPOINT", facts->api_url, "/iceberg", "TOKEN",
                                     recipe_secret(facts), "CATALOG", facts->catalog));
    recipe_note(recipe, "DuckDB needs its httpfs, avro and iceberg extensions.");
    if (facts->ca_file)
        recipe_note(recipe, "Name %s in DuckDB's setting ca_cert_file.", facts->ca_file);
    return 0;
}

int recipe_sharing(struct recipe *recipe, const struct recipe_facts *facts,
                   UNUSED struct error *err)
{
    json_object_update_new(recipe->settings, json_pack("{si ss+ ss}", "shareCredentialsVersion", 1,
                                                       "endpoint", facts->api_url, "/delta-sharing",
                                                       "bearerToken", recipe_secret(facts)));
    recipe_note(recipe, "Save this as a profile file, such as deltad.share, and open "
                        "deltad.share#CATALOG.SCHEMA.TABLE.");
    recipe_trust_through_environment(recipe, facts);
    if (facts->ca_file)
        recipe_note(recipe, "The Python client needs it in REQUESTS_CA_BUNDLE as well.");
    return 0;
}
