/* Prints an engine's settings, from the daemon's status and what deltactl itself was given. */
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ctl/command.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/recipe.h"

#define ENGINES "spark, spark-dynamodb, delta-rs, polars, duckdb, trino, flink, iceberg or sharing"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* An engine's first route is its default. */
static const struct route {
    const char *engine;
    const char *via;
    recipe_fn *fill;
    recipe_format_fn *format;
} routes[] = {
    {"spark", "jar", recipe_spark_jar, format_spark_defaults},
    {"spark", "gateway", recipe_spark_gateway, format_spark_defaults},
    {"spark", "dynamodb", recipe_spark_dynamodb, format_spark_defaults},
    {"spark", "unity", recipe_spark_unity, format_spark_defaults},
    {"spark-dynamodb", "dynamodb", recipe_spark_dynamodb, format_spark_defaults},
    {"delta-rs", "gateway", recipe_delta_rs_gateway, format_json},
    {"delta-rs", "dynamodb", recipe_delta_rs_dynamodb, format_json},
    {"delta-rs", "unity", recipe_delta_rs_unity, format_json},
    {"polars", "gateway", recipe_delta_rs_gateway, format_json},
    {"polars", "unity", recipe_polars_unity, format_json},
    {"duckdb", "gateway", recipe_duckdb_gateway, format_duckdb_secret},
    {"duckdb", "unity", recipe_duckdb_unity, format_duckdb_unity},
    {"duckdb", "iceberg", recipe_duckdb_iceberg, format_duckdb_iceberg},
    {"trino", "gateway", recipe_trino, format_properties},
    {"flink", "jar", recipe_flink, format_hadoop_xml},
    {"iceberg", "pyiceberg", recipe_iceberg, format_json},
    {"iceberg", "duckdb", recipe_duckdb_iceberg, format_duckdb_iceberg},
    {"sharing", "sharing", recipe_sharing, format_json},
};

static int find_route(const char *engine, const char *via, const struct route **ret_route,
                      struct error *err)
{
    CLEANUP(buf_done) struct buf known = {0};

    for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
        if (!text_equal(routes[i].engine, engine))
            continue;
        if (!via || text_equal(routes[i].via, via)) {
            *ret_route = &routes[i];
            return 0;
        }
        buf_printf(&known, "%s%s", known.length > 0 ? " or " : "", routes[i].via);
    }
    if (known.length == 0)
        return error_set(err, ERR_USAGE, "unknown engine '%s'; expected " ENGINES, engine);
    return error_set(err, ERR_USAGE, "%s connects --via %s, not '%s'", engine, known.data, via);
}

/* Returns `text`, which `owned` will free. */
static const char *keep(struct text_list *owned, char *text)
{
    text_list_add(owned, text);
    return text;
}

static char *url_part(const char *url, CURLUPart part)
{
    CURLU *parsed = curl_url();
    char *found = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, part, &found, CURLU_DEFAULT_PORT);
    char *copy = xstrdup(found ? found : "");
    curl_free(found);
    curl_url_cleanup(parsed);
    return copy;
}

static int read_daemon(const struct client *client, const json_t *status,
                       struct recipe_facts *facts, struct text_list *owned, struct error *err)
{
    struct client_options given = client_options(client);
    const char *host = keep(owned, url_part(given.url, CURLUPART_HOST));
    const char *port = keep(owned, url_part(given.url, CURLUPART_PORT));
    int64_t gateway_port = 0;

    if (json_read_int(status, "gateway_port", JSON_REQUIRED, &gateway_port, err) < 0 ||
        json_read_bool(status, "tls", JSON_REQUIRED, &facts->tls, err) < 0)
        return error_wrap(err, "the status of %s", given.url);
    facts->api_url = given.url;
    facts->api_authority = keep(owned, xasprintf("%s:%s", host, port));
    facts->gateway_authority = keep(owned, xasprintf("%s:%" PRId64, host, gateway_port));
    facts->gateway_url =
        keep(owned, xasprintf("%s://%s", facts->tls ? "https" : "http", facts->gateway_authority));
    facts->ca_file = text_after(given.url, "https://") ? given.ca_file : NULL;
    facts->principal = json_get_text(status, "principal");
    if (facts->principal && !given.token)
        return error_set(err, ERR_USAGE,
                         "the settings would hold the admin secret; give the engine's own with "
                         "--token-file or DELTAD_TOKEN");
    facts->secret = facts->principal ? given.token : NULL;
    return 0;
}

static int choose_storage(const json_t *status, const char *wanted, struct recipe_facts *facts,
                          struct recipe *recipe, struct error *err)
{
    const json_t *storage, *chosen = NULL;
    size_t index, count = 0;

    json_array_foreach (json_object_get(status, "storages"), index, storage) {
        const char *url = json_get_text(storage, "url");
        bool named = !wanted || text_equal(json_get_text(storage, "name"), wanted);
        if (named && url && text_after(url, "s3://") && count++ == 0)
            chosen = storage;
    }
    if (!chosen && wanted)
        return error_set(err, ERR_NOT_FOUND, "there is no s3:// storage '%s' that you may read",
                         wanted);
    if (!chosen && !facts->principal)
        return error_set(err, ERR_NOT_FOUND,
                         "engines connect to an s3:// storage, and this deltad has none");
    /* Grants on single tables are enough to work with, though they do not show the storage. */
    if (!chosen)
        recipe_note(recipe,
                    "%s may not read the whole of any s3:// storage, so these settings "
                    "lack the store's own endpoint and region. Add them unless the engine uses the "
                    "gateway.",
                    facts->principal);
    facts->storage_url = json_get_text(chosen, "url");
    facts->endpoint = json_get_text(chosen, "endpoint");
    facts->region = json_get_text(chosen, "region");
    if (count > 1)
        recipe_note(recipe, "These settings are for %s; --storage chooses another.",
                    facts->storage_url);
    return 0;
}

/* On the routes that find tables by name, deltad says where each is. */
static int choose_tables(const struct invocation *invocation, const struct route *route,
                         const json_t *status, struct recipe_facts *facts, struct recipe *recipe,
                         struct error *err)
{
    const char *storage = option_text(invocation, "storage");
    const char *catalog = option_text(invocation, "catalog");
    bool has_catalog = text_equal(route->via, "unity") || text_equal(route->via, "iceberg") ||
                       text_equal(route->engine, "iceberg");

    if (catalog && !has_catalog)
        return error_set(err, ERR_USAGE, "--catalog needs --via unity, or Iceberg");
    if (!has_catalog && !text_equal(route->via, "sharing"))
        return choose_storage(status, storage, facts, recipe, err);
    if (storage)
        return error_set(err, ERR_USAGE, "--via %s reaches every storage; leave out --storage",
                         route->via);
    if (catalog && (!*catalog || catalog[strspn(catalog, NAME_CHARACTERS)]))
        return error_set(err, ERR_USAGE, "--catalog takes a name of letters, digits, '_' and '-'");
    facts->catalog = catalog ? catalog : "main";
    return 0;
}

static int choose_folder(const char *out, struct recipe_facts *facts, struct text_list *owned,
                         struct error *err)
{
    if (out && *out == '/') {
        facts->folder = out;
        return 0;
    }

    CLEANUP(freep) char *here = getcwd(NULL, 0);
    if (!here)
        return error_set(err, ERR_INTERNAL, "cannot find the working directory: %s",
                         strerror(errno));
    facts->folder = keep(owned, out ? xasprintf("%s/%s", here, out) : TAKE(here));
    return 0;
}

/* A setting that JSON cannot hold would be left out silently. */
static int check_encoding(const struct recipe_facts *facts, struct error *err)
{
    const char *const texts[] = {facts->api_url, facts->secret, facts->ca_file, facts->folder};

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (texts[i] && !utf8_valid(texts[i], strlen(texts[i])))
            return error_set(err, ERR_USAGE,
                             "the URL, the token, --ca-file and the folder must be UTF-8");
    return 0;
}

static void tell(const char *label, const json_t *lines)
{
    const json_t *line;
    size_t index;

    json_array_foreach (lines, index, line) {
        CLEANUP(buf_done) struct buf shown = {0};
        escape_text(&shown, json_string_value(line), json_string_length(line));
        fprintf(stderr, "%s%s\n", label, buf_text(&shown));
    }
}

static void print_recipe(const struct recipe *recipe, const struct route *route, bool as_json)
{
    CLEANUP(buf_done) struct buf text = {0};

    route->format(&text, recipe->settings);
    if (as_json) {
        json_auto_t *whole =
            json_pack("{sO sO sO sO ss}", "settings", recipe->settings, "notes", recipe->notes,
                      "files", recipe->files, "commands", recipe->commands, "text", text.data);
        print_json(whole);
        return;
    }
    fputs(buf_text(&text), stdout);
    fflush(stdout);
    tell("Wrote ", recipe->files);
    tell("Run first: ", recipe->commands);
    tell("", recipe->notes);
}

static int run_connect(const struct invocation *invocation, struct error *err)
{
    CLEANUP(recipe_done) struct recipe recipe = recipe_new();
    CLEANUP(text_list_done) struct text_list owned = {0};
    json_auto_t *status = NULL;
    const struct route *route = NULL;
    struct recipe_facts facts = {0};

    if (find_route(operand(invocation, 0), option_text(invocation, "via"), &route, err) < 0 ||
        client_get(invocation->client, "/v1/status", &status, err) < 0 ||
        read_daemon(invocation->client, status, &facts, &owned, err) < 0 ||
        choose_tables(invocation, route, status, &facts, &recipe, err) < 0 ||
        choose_folder(option_text(invocation, "out"), &facts, &owned, err) < 0 ||
        check_encoding(&facts, err) < 0 || route->fill(&recipe, &facts, err) < 0)
        return -1;
    print_recipe(&recipe, route, option_text(invocation, "json"));
    if (facts.secret)
        fprintf(stderr, "%s holds your secret; keep it private.\n",
                json_array_size(recipe.files) > 0 ? "The properties file" : "The output");
    return 0;
}

const struct command command_connect = {
    .name = "connect",
    .operands = "ENGINE",
    .summary = "Print the settings that connect an engine to this daemon",
    .details =
        "ENGINE is " ENGINES ".\n"
        "The settings go to standard output in the engine's own format, and notes to "
        "standard error.\nThey use the host of --url and the secret that deltactl was given.",
    .options =
        {
            {"via", "ROUTE",
             "jar (default), gateway or dynamodb for spark; gateway (default) or dynamodb for "
             "delta-rs; unity for those two, polars and duckdb; iceberg for duckdb; pyiceberg "
             "(default) or duckdb for iceberg",
             false},
            {"catalog", "NAME",
             "the catalog for Iceberg, or for spark or duckdb --via unity (default: main)", false},
            {"storage", "NAME", "the storage to connect to (default: the first on S3)", false},
            {"out", "DIR", "where files that the engine needs go (default: the current folder)",
             false},
        },
    .run = run_connect,
};
