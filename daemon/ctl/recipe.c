#include "daemon/ctl/recipe.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/ctl/errors.h"
#include "lib/text.h"
#include "lib/xml.h"

#define JAR_LOG_STORE "io.deltad.DeltadLogStore"
#define DYNAMODB_LOG_STORE "io.delta.storage.S3DynamoDBLogStore"
#define SPARK_HADOOP "spark.hadoop."
/* Java's well-known default. A trust store holds nothing secret. */
#define TRUST_STORE_PASSWORD "changeit"

struct recipe recipe_new(void)
{
    return (struct recipe){json_object(), json_array(), json_array(), json_array()};
}

void recipe_done(struct recipe *recipe)
{
    json_decref(recipe->settings);
    json_decref(recipe->notes);
    json_decref(recipe->files);
    json_decref(recipe->commands);
}

void recipe_note(struct recipe *recipe, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(recipe->notes, json_vsprintf(format, arguments));
    va_end(arguments);
}

/* A NULL value sets nothing. */
static void set_under(struct recipe *recipe, const char *prefix, const char *name,
                      const char *value)
{
    CLEANUP(freep) char *key = xasprintf("%s%s", prefix, name);

    if (value)
        json_object_set_new(recipe->settings, key, json_string(value));
}

static void set(struct recipe *recipe, const char *key, const char *value)
{
    set_under(recipe, "", key, value);
}

/* A daemon without principals takes any key, but clients insist on having one. */
static const char *key_id(const struct recipe_facts *facts)
{
    return facts->principal ? facts->principal : "anonymous";
}

const char *recipe_secret(const struct recipe_facts *facts)
{
    return facts->secret ? facts->secret : "unused";
}

/* NULL on AWS leaves it to the engine to find out. */
static const char *store_region(const struct recipe_facts *facts)
{
    return facts->region || !facts->endpoint ? facts->region : ANY_REGION;
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

/* Replaces `name` in the folder, by way of a new file, so that nobody else has it open. */
static int write_file(struct recipe *recipe, const struct recipe_facts *facts, const char *name,
                      const struct buf *content, mode_t mode, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/%s", facts->folder, name);
    CLEANUP(freep) char *temporary = xasprintf("%s.XXXXXX", path);

    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777); /* a failure shows below */
    }
    int file = mkstemp(temporary);
    if (file < 0)
        return error_set(err, ERR_INTERNAL, "cannot write %s: %s", path, strerror(errno));
    bool written = dprintf(file, "%s", buf_text(content)) >= 0 && fchmod(file, mode) == 0;
    if (close(file) < 0 || !written || rename(temporary, path) < 0) {
        error_format(err, ERR_INTERNAL, "cannot write %s: %s", path, strerror(errno));
        unlink(temporary);
        return -1;
    }
    json_array_append_new(recipe->files, json_string(path));
    return 0;
}

static void add_java_option(struct buf *options, const char *name, const char *value)
{
    CLEANUP(freep) char *option = xasprintf("-D%s=%s", name, value);

    if (options->length > 0)
        buf_putc(options, ' ');
    quote_java_option(options, option);
}

/* A JVM has one trust store, so the private authority goes into a copy of the JVM's own. */
static void trust_in_java(struct recipe *recipe, const struct recipe_facts *facts,
                          struct buf *options)
{
    CLEANUP(freep) char *path = xasprintf("%s/deltad-truststore", facts->folder);
    CLEANUP(buf_done) struct buf command = {0};

    if (!facts->ca_file)
        return;
    buf_puts(&command, "mkdir -p ");
    quote_for_shell(&command, facts->folder);
    buf_puts(&command, " && cat \"$(dirname \"$(readlink -f \"$(command -v keytool)\")\")"
                       "/../lib/security/cacerts\" > ");
    quote_for_shell(&command, path);
    buf_puts(&command, " && keytool -importcert -noprompt -alias deltad "
                       "-storepass " TRUST_STORE_PASSWORD " -keystore ");
    quote_for_shell(&command, path);
    buf_puts(&command, " -file ");
    quote_for_shell(&command, facts->ca_file);
    json_array_append_new(recipe->commands, json_string(command.data));
    recipe_note(recipe,
                "The command makes %s from Java's own authorities and the first one in %s. "
                "Every machine needs it at that path.",
                path, facts->ca_file);
    add_java_option(options, "javax.net.ssl.trustStore", path);
    add_java_option(options, "javax.net.ssl.trustStorePassword", TRUST_STORE_PASSWORD);
}

void recipe_trust_through_environment(struct recipe *recipe, const struct recipe_facts *facts)
{
    if (facts->ca_file)
        recipe_note(recipe,
                    "Add %s to the system's certificates, or name it in SSL_CERT_FILE, "
                    "which replaces them.",
                    facts->ca_file);
}

static void set_s3a_endpoint(struct recipe *recipe, const char *prefix, const char *endpoint,
                             const char *region)
{
    set_under(recipe, prefix, "fs.s3.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem");
    set_under(recipe, prefix, "fs.s3a.endpoint", endpoint);
    set_under(recipe, prefix, "fs.s3a.endpoint.region", region);
    if (!endpoint)
        return;
    set_under(recipe, prefix, "fs.s3a.path.style.access", "true");
    set_under(recipe, prefix, "fs.s3a.connection.ssl.enabled",
              truth(text_after(endpoint, "https://")));
}

static void set_s3a_to_store(struct recipe *recipe, const struct recipe_facts *facts,
                             const char *prefix)
{
    set_s3a_endpoint(recipe, prefix, facts->endpoint, store_region(facts));
    recipe_note(recipe,
                "Data goes straight to the store, so S3A needs the store's own keys, for "
                "example in %sfs.s3a.access.key and %sfs.s3a.secret.key.",
                prefix, prefix);
}

static void set_jar(struct recipe *recipe, const struct recipe_facts *facts, const char *prefix)
{
    set_under(recipe, prefix, "fs.deltad.url", facts->api_url);
    set_under(recipe, prefix, "fs.deltad.token", facts->secret);
    set_under(recipe, prefix, "fs.deltad.ca.file", facts->ca_file);
    recipe_note(recipe,
                "Put deltad-logstore.jar, built in clients/hadoop, on the class path beside "
                "Delta and hadoop-aws.");
    set_s3a_to_store(recipe, facts, prefix);
}

static void set_log_store(struct recipe *recipe, const char *prefix, const char *class_name)
{
    set_under(recipe, prefix, "s3.impl", class_name);
    set_under(recipe, prefix, "s3a.impl", class_name);
}

/* `log_store` is NULL for Delta's default. */
static void set_spark_basics(struct recipe *recipe, const char *log_store)
{
    set(recipe, "spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension");
    set(recipe, "spark.sql.catalog.spark_catalog",
        "org.apache.spark.sql.delta.catalog.DeltaCatalog");
    set_log_store(recipe, "spark.delta.logStore.", log_store);
}

static void set_for_spark_jvms(struct recipe *recipe, const char *name, const char *value)
{
    set_under(recipe, "spark.driver.", name, value);
    set_under(recipe, "spark.executor.", name, value);
}

int recipe_spark_jar(struct recipe *recipe, const struct recipe_facts *facts,
                     UNUSED struct error *err)
{
    set_spark_basics(recipe, JAR_LOG_STORE);
    set_jar(recipe, facts, SPARK_HADOOP);
    return 0;
}

void recipe_aim_spark_at_gateway(struct recipe *recipe, const struct recipe_facts *facts)
{
    CLEANUP(buf_done) struct buf options = {0};

    set_spark_basics(recipe, NULL);
    set_s3a_endpoint(recipe, SPARK_HADOOP, facts->gateway_url, ANY_REGION);
    trust_in_java(recipe, facts, &options);
    set_for_spark_jvms(recipe, "extraJavaOptions", options.data);
}

int recipe_spark_gateway(struct recipe *recipe, const struct recipe_facts *facts,
                         UNUSED struct error *err)
{
    recipe_aim_spark_at_gateway(recipe, facts);
    set(recipe, SPARK_HADOOP "fs.s3a.aws.credentials.provider",
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider");
    set(recipe, SPARK_HADOOP "fs.s3a.access.key", key_id(facts));
    set(recipe, SPARK_HADOOP "fs.s3a.secret.key", recipe_secret(facts));
    recipe_note(recipe,
                "No commit is overwritten, but a lost race for a version fails the job. With "
                "the jar (--via jar), Spark tries the next version instead.");
    return 0;
}

static void append_endpoint(struct buf *xml, const char *service, const char *authority)
{
    buf_puts(xml, "    <Endpoint>");
    xml_element(xml, "ServiceName", service);
    buf_puts(xml, "<Http>false</Http><Https>true</Https>");
    xml_element(xml, "Hostname", authority);
    buf_puts(xml, "</Endpoint>\n");
}

/* The file replaces all that the SDK knows of regions, and S3A before Hadoop 3.4 shares the SDK. */
static void append_region(struct buf *xml, const char *name, const char *dynamodb_authority)
{
    static const char *const services[] = {"s3", "sts"};

    buf_puts(xml, "  <Region>\n    ");
    xml_element(xml, "Name", name);
    buf_putc(xml, '\n');
    if (dynamodb_authority)
        append_endpoint(xml, "dynamodb", dynamodb_authority);
    for (size_t i = 0; i < ARRAY_LEN(services); i++) {
        CLEANUP(freep) char *host = xasprintf("%s.%s.amazonaws.com", services[i], name);
        append_endpoint(xml, services[i], host);
    }
    buf_puts(xml, "  </Region>\n");
}

#define REGIONS_FILE "deltad-regions.xml"
#define CLASS_PATH_FOLDER "deltad-classpath"

/* Of the SDK's sources of keys, only a file on the class path is both unseen by S3A and within
 * reach of Spark's settings without a secret on a command line. */
static int write_sdk_files(struct recipe *recipe, const struct recipe_facts *facts,
                           struct error *err)
{
    json_auto_t *keys =
        json_pack("{ss ss}", "accessKey", key_id(facts), "secretKey", recipe_secret(facts));
    CLEANUP(buf_done) struct buf regions = {0};
    CLEANUP(buf_done) struct buf properties = {0};

    buf_puts(&regions, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Regions>\n");
    append_region(&regions, ANY_REGION, facts->api_authority);
    if (facts->region && !text_equal(facts->region, ANY_REGION))
        append_region(&regions, facts->region, NULL);
    buf_puts(&regions, "</Regions>\n");
    format_properties(&properties, keys);
    if (write_file(recipe, facts, REGIONS_FILE, &regions, 0644, err) < 0)
        return -1;
    return write_file(recipe, facts, CLASS_PATH_FOLDER "/AwsCredentials.properties", &properties,
                      0600, err);
}

int recipe_spark_dynamodb(struct recipe *recipe, const struct recipe_facts *facts,
                          struct error *err)
{
    CLEANUP(freep) char *regions = xasprintf("%s/" REGIONS_FILE, facts->folder);
    CLEANUP(freep) char *class_path = xasprintf("%s/" CLASS_PATH_FOLDER, facts->folder);
    CLEANUP(buf_done) struct buf options = {0};

    if (!facts->tls)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "Spark's DynamoDB client speaks only TLS, and this deltad has none; set "
                         "tls_cert and tls_key in [server], or use 'deltactl connect spark'");
    if (strchr(class_path, ':'))
        return error_set(err, ERR_USAGE,
                         "a class path cannot hold the ':' in %s; choose another --out",
                         facts->folder);
    if (write_sdk_files(recipe, facts, err) < 0)
        return -1;

    set_spark_basics(recipe, DYNAMODB_LOG_STORE);
    set(recipe, "spark." DYNAMODB_LOG_STORE ".ddb.region", ANY_REGION);
    set(recipe, "spark." DYNAMODB_LOG_STORE ".credentials.provider",
        "com.amazonaws.auth.ClasspathPropertiesFileCredentialsProvider");
    set_s3a_to_store(recipe, facts, SPARK_HADOOP);
    add_java_option(&options, "com.amazonaws.regions.RegionUtils.fileOverride", regions);
    trust_in_java(recipe, facts, &options);
    set_for_spark_jvms(recipe, "extraJavaOptions", options.data);
    set_for_spark_jvms(recipe, "extraClassPath", class_path);
    recipe_note(recipe,
                "Spark needs delta-storage-s3-dynamodb, hadoop-aws and version 1 of the AWS "
                "SDK, which Hadoop 3.4 no longer brings.");
    recipe_note(recipe,
                "Every machine needs the files at the same paths, readable by Spark's user. "
                "If you set extraJavaOptions or extraClassPath already, join the values.");
    recipe_note(recipe,
                "The region file applies to the whole JVM: through version 1 of the SDK, "
                "DynamoDB in " ANY_REGION " is deltad, and regions not in the file are unknown.");
    return 0;
}

int recipe_delta_rs_gateway(struct recipe *recipe, const struct recipe_facts *facts,
                            UNUSED struct error *err)
{
    set(recipe, "AWS_ENDPOINT_URL", facts->gateway_url);
    set(recipe, "AWS_ALLOW_HTTP", truth(!facts->tls));
    set(recipe, "AWS_REGION", ANY_REGION);
    set(recipe, "AWS_ACCESS_KEY_ID", key_id(facts));
    set(recipe, "AWS_SECRET_ACCESS_KEY", recipe_secret(facts));
    recipe_note(recipe, "Pass this object as storage_options.");
    recipe_trust_through_environment(recipe, facts);
    return 0;
}

int recipe_delta_rs_dynamodb(struct recipe *recipe, const struct recipe_facts *facts,
                             UNUSED struct error *err)
{
    set(recipe, "AWS_ENDPOINT_URL", facts->endpoint);
    if (facts->endpoint && text_after(facts->endpoint, "http://"))
        set(recipe, "AWS_ALLOW_HTTP", "true");
    set(recipe, "AWS_REGION", store_region(facts));
    set(recipe, "AWS_S3_LOCKING_PROVIDER", "dynamodb");
    set(recipe, "AWS_ENDPOINT_URL_DYNAMODB", facts->api_url);
    set(recipe, "AWS_REGION_DYNAMODB", ANY_REGION);
    set(recipe, "AWS_ACCESS_KEY_ID_DYNAMODB", key_id(facts));
    set(recipe, "AWS_SECRET_ACCESS_KEY_DYNAMODB", recipe_secret(facts));
    recipe_note(recipe,
                "Warning: only for delta-rs 1.6.0 and older. 1.6.1 and later ignores these "
                "settings and commits without deltad, which can lose commits. It must use the "
                "gateway (--via gateway).");
    recipe_note(recipe, "Pass this object as storage_options. Data goes straight to the store, so "
                        "add the store's own AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
    recipe_note(recipe,
                "If a bucket policy keeps writers out of the log, use --via gateway instead: "
                "delta-rs would report a failure for each commit that has landed.");
    recipe_trust_through_environment(recipe, facts);
    return 0;
}

int recipe_duckdb_gateway(struct recipe *recipe, const struct recipe_facts *facts,
                          UNUSED struct error *err)
{
    CLEANUP(freep) char *scope = facts->storage_url ? xasprintf("%s/", facts->storage_url) : NULL;

    set(recipe, "ENDPOINT", facts->gateway_authority);
    set(recipe, "URL_STYLE", "path");
    set(recipe, "USE_SSL", truth(facts->tls));
    set(recipe, "REGION", ANY_REGION);
    set(recipe, "KEY_ID", key_id(facts));
    set(recipe, "SECRET", recipe_secret(facts));
    set(recipe, "SCOPE", scope);
    recipe_note(recipe, "DuckDB needs its httpfs and delta extensions. It does not retry a write "
                        "that loses a race for a version.");
    recipe_trust_through_environment(recipe, facts);
    if (facts->ca_file)
        recipe_note(recipe, "httpfs reads that file from DuckDB's setting ca_cert_file instead.");
    return 0;
}

int recipe_trino(struct recipe *recipe, const struct recipe_facts *facts, UNUSED struct error *err)
{
    CLEANUP(buf_done) struct buf options = {0};

    set(recipe, "connector.name", "delta_lake");
    set(recipe, "fs.native-s3.enabled", "true");
    set(recipe, "s3.endpoint", facts->gateway_url);
    set(recipe, "s3.region", ANY_REGION);
    set(recipe, "s3.path-style-access", "true");
    set(recipe, "s3.aws-access-key", key_id(facts));
    set(recipe, "s3.aws-secret-key", recipe_secret(facts));
    recipe_note(recipe, "These settings are untested with Trino.");
    recipe_note(recipe, "Add them to a catalog's properties, beside those of your metastore. Leave "
                        "delta.s3.transaction-log-conditional-writes.enabled on.");
    trust_in_java(recipe, facts, &options);
    if (options.data)
        recipe_note(recipe, "Add to jvm.config, one a line: %s", options.data);
    return 0;
}

int recipe_flink(struct recipe *recipe, const struct recipe_facts *facts, UNUSED struct error *err)
{
    recipe_note(recipe, "These settings are untested with Flink.");
    recipe_note(recipe, "Put them in core-site.xml: Flink's Delta connector passes on only the "
                        "options that start with 'fs.'.");
    set_log_store(recipe, "io.delta.kernel.logStore.", JAR_LOG_STORE);
    set_jar(recipe, facts, "");
    return 0;
}
