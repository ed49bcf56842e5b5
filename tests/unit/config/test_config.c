#include "daemon/config/config.h"

#include <ini.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/config/values.h"
#include "lib/buf.h"
#include "tests/unit/unit.h"

#define SECRET "hunter2"

static char folder[32];
static char path[64];
static struct config *config;
static struct error err;

static void enter_folder(void)
{
    snprintf(folder, sizeof(folder), "/tmp/deltad-config-XXXXXX");
    ck_assert(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/d.conf", folder);
    unsetenv("STATE_DIRECTORY");
    unsetenv("XDG_STATE_HOME");
    setenv("HOME", "/home/me", 1);
}

static void leave_folder(void)
{
    config_free(TAKE(config));
    unlink(path);
    rmdir(folder);
}

static int load_with(struct config_overrides overrides)
{
    config_free(TAKE(config));
    return config_load(&overrides, &config, &err);
}

static int load_bytes(const char *text, size_t length)
{
    FILE *file = fopen(path, "w");

    ck_assert(file);
    fwrite(text, 1, length, file);
    fclose(file);
    return load_with((struct config_overrides){.file = path});
}

static int load(const char *text)
{
    return load_bytes(text, strlen(text));
}

static const char whole[] = "[server]\n"
                            "listen = [::1]:1\n"
                            "data_dir = state/./x/../db/\n"
                            "store_timeout = 500ms\n"
                            "[storage lake]\n"
                            "url = s3a://lake/a/   ; the first\n"
                            "endpoint = HTTP://127.0.0.1:9000/\n"
                            "addressing = virtual\n"
                            "ca_file = d.conf\n"
                            "access_key_id = id  # a comment\n"
                            "secret_access_key = a;b#c=\n"
                            "session_token = 'x ;\"y' ; a comment\n"
                            "[storage local]\n"
                            "url = ./lake\n"
                            "[principal etl]\n"
                            "secret = \"" SECRET " #1\"\n"
                            "grants = write:Main.Sales.*, admin:s3://lake/raw/, read:*, read:t,\n"
                            "[maintenance]\n"
                            "enabled = No\n"
                            "[policy all]\n"
                            "tables = *, main.*\n";

START_TEST(defaults_need_no_file)
{
    assert_ok(load_with((struct config_overrides){0}));
    ck_assert_str_eq(config->listen.host, "127.0.0.1");
    ck_assert(config->listen.port == 7180 && config->s3_listen.port == 7181);
    ck_assert(config->store_timeout_ms == 10000 && config->owner_lease_ms == 15000);
    ck_assert(config->cache_bytes == 1000000000 && config->maintenance.enabled);
    ck_assert(config->storage_count == 1 && config->principal_count == 0);
    ck_assert_str_eq(config->storages->url, "file:///home/me/.local/state/deltad/warehouse");

    setenv("XDG_STATE_HOME", "/state/", 1);
    assert_ok(load_with((struct config_overrides){0}));
    ck_assert_str_eq(config->data_dir, "/state/deltad");
    setenv("STATE_DIRECTORY", "/var/lib/a:/var/lib/b", 1);
    assert_ok(load_with((struct config_overrides){0}));
    ck_assert_str_eq(config->data_dir, "/var/lib/a");
}

START_TEST(every_key_is_read_however_the_file_was_saved)
{
    static const char *const saved[][2] = {
        {"", "\n"}, {"\xEF\xBB\xBF", "\r\n"}, {"", "\r"}, {"  ", " \n\t  "}, {"", "\n\n# \xFF\n"}};
    CLEANUP(buf_done) struct buf text = {0};

    buf_puts(&text, saved[_i][0]);
    for (const char *at = whole; at[1]; at++)
        buf_puts(&text, *at == '\n' ? saved[_i][1] : (char[]){*at, '\0'});
    assert_ok(load(text.data));

    ck_assert_str_eq(config->listen.host, "::1");
    ck_assert_str_eq(text_after(config->data_dir, folder), "/state/db");
    const struct s3_options *s3 = &config->storages[0].s3;
    ck_assert_str_eq(config->storages[0].url, "s3://lake/a");
    ck_assert_str_eq(s3->endpoint, "http://127.0.0.1:9000");
    ck_assert(s3->addressing == S3_ADDRESSING_VIRTUAL && s3->timeout_ms == 500 && !s3->region);
    ck_assert_str_eq(s3->ca_file, path);
    ck_assert_str_eq(s3->access_key_id, "id");
    ck_assert_str_eq(s3->secret_access_key, "a;b#c=");
    ck_assert_str_eq(s3->session_token, "x ;\"y");
    ck_assert_str_eq(text_after(config->storages[1].url + strlen("file://"), folder), "/lake");

    const struct grant *grants = config->principals->grants;
    ck_assert_str_eq(config->principals->secret, SECRET " #1");
    ck_assert_uint_eq(config->principals->grant_count, 4);
    ck_assert(grants[0].verb == VERB_WRITE && grants[0].scope == GRANT_NAMES);
    ck_assert_str_eq(grants[0].target, "main.sales.");
    ck_assert(grants[1].verb == VERB_ADMIN && grants[1].scope == GRANT_LOCATION);
    ck_assert_str_eq(grants[1].target, "s3://lake/raw");
    ck_assert(grants[2].verb == VERB_READ && grants[2].scope == GRANT_EVERYTHING);
    ck_assert_str_eq(grants[3].target, "main.default.t");
    ck_assert(!config->maintenance.enabled);
    ck_assert_str_eq(config->policies->tables.items[0], "");
    ck_assert_str_eq(config->policies->tables.items[1], "main.");
}

START_TEST(the_command_line_wins_and_its_paths_start_at_the_working_directory)
{
    assert_ok(load(whole));
    ck_assert_int_eq(chdir("/"), 0);
    assert_ok(load_with((struct config_overrides){path + 1, "here", "localhost:0", "127.0.0.1:0"}));
    ck_assert_str_eq(config->data_dir, "/here");
    ck_assert_str_eq(config->storages->s3.ca_file, path);
    ck_assert(text_equal(config->listen.host, "localhost") && config->s3_listen.port == 0);
    assert_ok(load("[server]\ndata_dir = ~/d"));
    ck_assert_str_eq(config->data_dir, "/home/me/d");
}

START_TEST(a_long_line_is_whole_and_inih_is_left_as_it_was)
{
    CLEANUP(freep) char *text = xasprintf("[principal a]\nsecret = %0100000d", 7);
    int max_line = ini_max_line;

    assert_ok(load(text));
    ck_assert_str_eq(config->principals->secret, strchr(text, '0'));
    ck_assert(ini_max_line == max_line && ini_allow_multiline && ini_allow_inline_comments);
}

static const char *const refused[][2] = {
    {"listen = 1", "d.conf:1: expected a section"},
    {"[server", ":1: expected [section]"},
    {"\r\n\r\n[sever]", ":3: unknown section [sever]"},
    {"[server x]", ":1: [server] takes no name"},
    {"[storage]", ":1: expected [storage NAME]"},
    {"[principal a/b]", ":1: expected [principal NAME]"},
    {"[principal aaaaaaaaaabbbbbbbbbbccccccccccdddddddddd]", ":1: a section's title has at most"},
    {"[server]\n[Server]", ":2: [server] is already on line 1"},
    {"[server]\nlisen = x", ":2: unknown key 'lisen'"},
    {"[server]\ncache_size = 1\ncache_size = 1", ":3: 'cache_size' is already set on line 2"},
    {"[server]\ndata_dir =", ":2: data_dir: it has no value"},
    {"[server]\ndata_dir = a\u00A0", ":2: this line has a no-break space"},
    {"[server]\ndata_dir = caf\xE9", ":2: this line is not UTF-8"},
    {"[server]\nlisten = 7180", ":2: listen: expected a numeric address"},
    {"[server]\nlisten = 127.0.0.1:65536", ":2: listen: expected"},
    {"[server]\nlisten = 127.0.0.1:7181", ":2: the API and the S3 gateway cannot both"},
    {"[maintenance]\nenabled = maybe", ":2: enabled: expected true or false"},
    {"[policy p]", ":1: [policy p] lacks 'tables'"},
    {"[policy p]\ntables = a.*.b", ":2: tables: 'a.*.b' is no table pattern"},
    {"[policy p]\ntables = ,", ":2: tables: expected table patterns between commas"},
    {"[storage a]\nregion = r", ":1: [storage a] lacks 'url'"},
    {"[storage a]\nurl = lake", ":2: url: location 'lake' is neither"},
    {"[storage a]\nurl = s3://k:" SECRET "@b", ":2: url: expected s3://"},
    {"[storage a]\nendpoint = http://k:" SECRET "@h", ":2: endpoint: expected http"},
    {"[storage a]\nendpoint = http://h/bucket", ":2: endpoint: expected http"},
    {"[storage a]\nca_file = absent", ":2: ca_file: cannot read"},
    {"[storage a]\nurl = /a\nregion = r", ":3: 'region' applies only to an s3://"},
    {"[storage a]\nurl = s3://b\naccess_key_id = k", ":1: [storage a] lacks 'secret_access_key'"},
    {"[storage a]\nurl = s3://b\nsession_token = " SECRET, ":1: [storage a] lacks 'access_key_id'"},
    {"[storage a]\nurl = s3://b/c\n[storage b]\nurl = s3a://b", ":4: s3://b overlaps s3://b/c"},
    {"[principal a]\ngrants = read:*", ":1: [principal a] lacks 'secret'"},
    {"[principal a]\ngrants = own:*", ":2: grants: expected a grant"},
    {"[principal a]\ngrants = read:", ":2: grants: '' is no table name"},
    {"[principal a]\ngrants = read:s3://b/*", ":2: grants: expected a location without '*'"},
    {"[principal a]\ngrants = read:s3://b/c write:t", ":2: grants: expected a comma"},
    {"[principal a]\nsecret = " SECRET " ;3", ":2: secret: a ';' or '#' here"},
    {"[principal a]\nsecret = #" SECRET, ":2: secret: a ';' or '#' here"},
    {"[principal a]\nsecret = '" SECRET "';3'", ":2: secret: a ';' or '#' here"},
    {"[principal a]\nsecret = '" SECRET, ":2: the value's quote is not closed"},
    {"[principal a]\nsecret = 'a'" SECRET "'", ":2: text follows the closing quote"},
    {"[principal a]\nsecret = '" SECRET " '", ":2: secret: it starts or ends with white space"},
    {"[principal a]\nsecret " SECRET, ":2: expected 'key = value'"},
    {"[principal a]\nsecret " SECRET "=x", ":2: unknown key;"},
    {"[principal a]\nsecret = a\n  " SECRET "==", ":3: unknown key;"},
    {"[principal a]\nsecrt = " SECRET, ":2: unknown key 'secrt'"},
    {"[principal a]\nsecret=" SECRET "\n[principal b]\nsecret=" SECRET,
     ":4: [principal b] has the"},
};

START_TEST(a_mistake_is_named_with_its_line_and_no_secret)
{
    assert_fails(load(refused[_i][0]), ERR_INVALID_ARGUMENT, refused[_i][1]);
    ck_assert_ptr_null(strstr(err.message, SECRET));
}

START_TEST(a_file_that_is_not_text_is_refused)
{
    assert_fails(load_with((struct config_overrides){.file = path}), ERR_INVALID_ARGUMENT,
                 "No such");
    assert_fails(load_with((struct config_overrides){.file = folder}), ERR_INVALID_ARGUMENT,
                 "Is a directory");
    assert_fails(load_bytes("\xFF\xFE[\0s\0", 6), ERR_INVALID_ARGUMENT, "UTF-16");
}

START_TEST(a_damaged_file_loads_or_is_refused_with_a_line)
{
    static const char noise[] = "[]=:;#\"', \n\r*./@\xC3";
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        char text[sizeof(whole)];
        memcpy(text, whole, sizeof(whole));
        for (int i = 0; i < 2; i++)
            text[rand_r(&seed) % strlen(whole)] = noise[rand_r(&seed) % strlen(noise)];
        if (load(text) < 0)
            ck_assert_msg(text_after(err.message, path), "round %d: %s", round, err.message);
    }
}

START_TEST(durations_and_sizes_take_common_units)
{
    static const struct {
        const char *text;
        int64_t value;
    } durations[] = {{"500ms", 500}, {"10", 10000}, {"1.1 s", 1100}, {"2m", 120000}},
      sizes[] = {{"0", 0}, {"5mb", 5000000}, {"1.5 GiB", 3LL << 29}, {"2M", 2 << 20}};
    static const char *const neither[] = {"",    "-1",   "1,5", "1.2.3", ".",
                                          "1e3", "0x10", "5 x", "s",     "99999999999999999999999"};
    int64_t ms = 0;
    size_t bytes = 0;

    for (size_t i = 0; i < ARRAY_LEN(durations); i++) {
        assert_ok(value_duration(durations[i].text, &ms, &err));
        ck_assert_int_eq(ms, durations[i].value);
    }
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        assert_ok(value_size(sizes[i].text, &bytes, &err));
        ck_assert_uint_eq(bytes, sizes[i].value);
    }
    for (size_t i = 0; i < ARRAY_LEN(neither); i++) {
        assert_fails(value_duration(neither[i], &ms, &err), ERR_INVALID_ARGUMENT, "a duration");
        assert_fails(value_size(neither[i], &bytes, &err), ERR_INVALID_ARGUMENT, "a size");
    }
    assert_fails(value_duration("0", &ms, &err), ERR_INVALID_ARGUMENT, "from 10ms");
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, defaults_need_no_file);
    tcase_add_loop_test(tests, every_key_is_read_however_the_file_was_saved, 0, 5);
    tcase_add_test(tests, the_command_line_wins_and_its_paths_start_at_the_working_directory);
    tcase_add_test(tests, a_long_line_is_whole_and_inih_is_left_as_it_was);
    tcase_add_loop_test(tests, a_mistake_is_named_with_its_line_and_no_secret, 0,
                        ARRAY_LEN(refused));
    tcase_add_test(tests, a_file_that_is_not_text_is_refused);
    tcase_add_test(tests, a_damaged_file_loads_or_is_refused_with_a_line);
    tcase_add_test(tests, durations_and_sizes_take_common_units);
}
