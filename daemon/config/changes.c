#include "daemon/config/changes.h"

#include <string.h>

static bool is_rule(const struct setting *setting)
{
    return text_after(setting->name, "[principal ") || text_after(setting->name, "[policy ");
}

static size_t next_rule(const struct config *config, size_t at)
{
    while (at < config->setting_count && !is_rule(&config->settings[at]))
        at++;
    return at;
}

static bool is_same(const struct setting *a, const struct setting *b)
{
    return strcmp(a->name, b->name) == 0 && digest_equal(&a->value, &b->value);
}

bool config_same_rules(const struct config *a, const struct config *b)
{
    size_t in_a = next_rule(a, 0), in_b = next_rule(b, 0);

    while (in_a < a->setting_count && in_b < b->setting_count &&
           is_same(&a->settings[in_a], &b->settings[in_b])) {
        in_a = next_rule(a, in_a + 1);
        in_b = next_rule(b, in_b + 1);
    }
    return in_a == a->setting_count && in_b == b->setting_count;
}

int config_check_reload(const struct config *current, const struct config *fresh, struct error *err)
{
    /* On loopback too: a proxy may stand before it, and the file may be half written. */
    if (current->principal_count > 0 && fresh->principal_count == 0)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "no [principal] is left, so anyone could change every table; if that is "
                         "meant, restart deltad");
    for (size_t i = 0; i < fresh->policy_count; i++)
        if (fresh->policies[i].optimize_with == OPTIMIZER_SPARK &&
            current->spark.command.count == 0)
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "[policy %s] needs the new [spark] section, which needs a restart",
                             fresh->policies[i].name);
    return 0;
}

static bool has_setting(const struct config *config, const struct setting *setting)
{
    for (size_t i = 0; i < config->setting_count; i++)
        if (is_same(&config->settings[i], setting))
            return true;
    return false;
}

/* The certificate may move, but TLS cannot be switched on or off. */
static void list_missing(const struct config *from, const struct config *in, struct text_list *keys)
{
    for (size_t i = 0; i < from->setting_count; i++) {
        const struct setting *setting = &from->settings[i];

        if (is_rule(setting) || (in->tls_cert && text_after(setting->name, "[server] tls_")))
            continue;
        if (!has_setting(in, setting) && !text_list_has(keys, setting->name))
            text_list_add(keys, xstrdup(setting->name));
    }
}

void config_list_restart_keys(const struct config *started, const struct config *fresh,
                              struct text_list *keys)
{
    list_missing(fresh, started, keys);
    list_missing(started, fresh, keys);
    /* New tables go under the first. */
    if (strcmp(started->storages[0].name, fresh->storages[0].name) != 0)
        text_list_add(keys, xasprintf("[storage %s] as the first", fresh->storages[0].name));
}
