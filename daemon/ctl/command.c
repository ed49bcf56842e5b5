/* Not getopt_long(), which takes abbreviations: `--token SECRET` would mean `--token-file`, and an
 * option added later would change what a script's abbreviation means. */
#include "daemon/ctl/command.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "lib/uri.h"

static const struct command_option common_options[COMMAND_OPTIONS_MAX] = {
    {"url", "URL", "deltad's API (default: $DELTAD_URL, or http://127.0.0.1:7180)", false},
    {"token-file", "FILE", "read the bearer token from FILE (default: $DELTAD_TOKEN)", false},
    {"ca-file", "FILE", "trust the authorities in this PEM file (default: $DELTAD_CA_FILE)", false},
    {"timeout", "SECONDS", "how long to wait for an answer, retries included (default: 120)",
     false},
    {"json", NULL, "print JSON", false},
    {"help", NULL, "print help", false},
};

static const struct command_option *find_option(const struct command_option *options,
                                                const char *name)
{
    for (size_t i = 0; i < COMMAND_OPTIONS_MAX; i++)
        if (text_equal(options[i].name, name))
            return &options[i];
    return NULL;
}

/* Moves *at on to the option's value if that is a separate argument. */
static int take_option(struct invocation *invocation, char ***at, struct error *err)
{
    const char *text = strcmp(**at, "-h") == 0 ? "--help" : **at;
    const char *value = strchr(text, '=');
    CLEANUP(freep) char *spelling = xmemdup(text, strcspn(text, "="));
    const char *name = text_after(spelling, "--") ? spelling + 2 : spelling;
    const struct command_option *option = find_option(common_options, name);

    if (!option && invocation->command)
        option = find_option(invocation->command->options, name);
    if (!option)
        return error_set(err, ERR_USAGE, "unknown option %s", spelling);
    if (!option->repeats && option_text(invocation, name))
        return error_set(err, ERR_USAGE, "%s is given twice", spelling);
    if (value && !option->value)
        return error_set(err, ERR_USAGE, "%s takes no value", spelling);
    if (option->value) {
        value = value ? value + 1 : *++*at;
        if (!value || *value == '\0')
            return error_set(err, ERR_USAGE, "%s needs a value: %s", spelling, option->value);
    }
    text_list_add(&invocation->option_names, xstrdup(name));
    text_list_add(&invocation->option_values, xstrdup(value ? value : ""));
    return 0;
}

static int take_word(struct invocation *invocation, const struct command *const *commands,
                     const char *word, struct error *err)
{
    if (invocation->command) {
        text_list_add(&invocation->operands, xstrdup(word));
        return 0;
    }
    if (strcmp(word, "help") == 0) {
        text_list_add(&invocation->option_names, xstrdup("help"));
        text_list_add(&invocation->option_values, xstrdup(""));
        return 0;
    }
    while (*commands && strcmp((*commands)->name, word) != 0)
        commands++;
    invocation->command = *commands;
    return *commands ? 0 : error_set(err, ERR_USAGE, "unknown command '%s'", word);
}

static int check_operands(const struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    size_t required = 0;
    size_t allowed = 0;

    for (const char *at = command->operands; at; at = strchr(at, ' ')) {
        at += *at == ' ';
        required += *at != '[';
        allowed++;
    }
    if (command->operands && text_ends_with(command->operands, "..."))
        allowed = SIZE_MAX;
    if (invocation->operands.count < required || invocation->operands.count > allowed ||
        text_list_has(&invocation->operands, ""))
        return error_set(err, ERR_USAGE, "%s takes %s", command->name,
                         command->operands ? command->operands : "no arguments");
    return 0;
}

int invocation_parse(struct invocation *invocation, const struct command *const *commands,
                     char **arguments, struct error *err)
{
    bool options_ended = false;

    invocation->fresh_key = random_uuid();
    /* Arguments go into JSON, and jansson leaves out a string that is not UTF-8. */
    for (char **at = arguments; *at; at++)
        if (!utf8_valid(*at, strlen(*at)))
            return error_set(err, ERR_USAGE, "argument %td is not UTF-8", at - arguments + 1);
    for (char **at = arguments; *at; at++) {
        bool is_option = !options_ended && **at == '-' && strcmp(*at, "-") != 0;
        if (is_option && strcmp(*at, "--") == 0)
            options_ended = true;
        else if ((is_option ? take_option(invocation, &at, err)
                            : take_word(invocation, commands, *at, err)) < 0)
            return -1;
    }
    if (option_text(invocation, "help"))
        return 0;
    if (!invocation->command)
        return error_set(err, ERR_USAGE, "name a command");
    return check_operands(invocation, err);
}

void invocation_done(struct invocation *invocation)
{
    text_list_done(&invocation->operands);
    text_list_done(&invocation->option_names);
    text_list_done(&invocation->option_values);
    client_free(TAKE(invocation->client));
}

const char *option_next(const struct invocation *invocation, const char *name, size_t *cursor)
{
    while (*cursor < invocation->option_names.count) {
        size_t at = (*cursor)++;
        if (strcmp(invocation->option_names.items[at], name) == 0)
            return invocation->option_values.items[at];
    }
    return NULL;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    return option_next(invocation, name, &(size_t){0});
}

int option_number(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
                  int64_t *ret_value, struct error *err)
{
    const char *text = option_text(invocation, name);
    int64_t value = 0;

    if (!text)
        return 0;
    if (!text_to_int64(text, &value) || value < min)
        return error_set(err, ERR_USAGE, "--%s takes a whole number from %" PRId64 " up, not '%s'",
                         name, min, text);
    if (value > max)
        return error_set(err, ERR_USAGE, "--%s is at most %" PRId64, name, max);
    *ret_value = value;
    return 0;
}

void options_to_query(const struct invocation *invocation, const char *const *names,
                      struct buf *target)
{
    for (; *names; names++) {
        const char *value = option_text(invocation, *names);
        if (!value)
            continue;
        buf_printf(target, "%c%s=", strchr(buf_text(target), '?') ? '&' : '?', *names);
        uri_encode(target, value, "");
    }
}

int option_key(const struct invocation *invocation, const char **ret_key, struct error *err)
{
    const char *key = option_text(invocation, "idempotency-key");

    if (key && !is_header_value(key))
        return error_set(err, ERR_USAGE,
                         "--idempotency-key must be one line, with no outer spaces");
    *ret_key = key ? key : invocation->fresh_key.text;
    return 0;
}

const char *operand(const struct invocation *invocation, size_t index)
{
    return index < invocation->operands.count ? invocation->operands.items[index] : NULL;
}

char *named_target(const char *prefix, const char *name, const char *suffix)
{
    struct buf target = {0};

    buf_puts(&target, prefix);
    uri_encode(&target, name, "");
    buf_puts(&target, suffix);
    return buf_take(&target);
}

char *operand_target(const struct invocation *invocation, const char *prefix, const char *suffix)
{
    return named_target(prefix, operand(invocation, 0), suffix);
}

void print_reply(const struct invocation *invocation, const json_t *reply, reply_printer *print)
{
    (option_text(invocation, "json") ? print_json : print)(reply);
}

static void add_help_row(struct grid *grid, const char *dashes, const char *name, const char *takes,
                         const char *help)
{
    grid_add(grid, xasprintf("  %s%s %s", dashes, name, takes ? takes : ""));
    grid_add(grid, xstrdup(help));
}

static void add_options(struct grid *grid, const struct command_option *options)
{
    for (size_t i = 0; i < COMMAND_OPTIONS_MAX && options[i].name; i++)
        add_help_row(grid, "--", options[i].name, options[i].value, options[i].help);
}

void print_help(const struct command *const *commands, const struct command *command)
{
    CLEANUP(grid_done) struct grid list = {.columns = 2};
    CLEANUP(grid_done) struct grid options = {.columns = 2};

    if (command) {
        printf("Usage: deltactl %s [OPTION...]%s%s\n\n%s.\n", command->name,
               command->operands ? " " : "", command->operands ? command->operands : "",
               command->summary);
        if (command->details)
            printf("\n%s\n", command->details);
        add_options(&options, command->options);
    } else {
        puts("Usage: deltactl COMMAND [OPTION...]\n       deltactl --version\n\nCommands:");
        for (; *commands; commands++)
            add_help_row(&list, "", (*commands)->name, (*commands)->operands, (*commands)->summary);
        grid_print(&list);
    }
    puts("\nOptions:");
    add_options(&options, common_options);
    grid_print(&options);
    if (!command) {
        puts("\nExit status:");
        exit_statuses_print();
        puts("\n'deltactl COMMAND --help' describes a command.");
    }
}
