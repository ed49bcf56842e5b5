#include "proto/predicate/lexer.h"

#include <ctype.h>
#include <strings.h>

#include "lib/text.h"

#define DIGITS "0123456789"
#define SPACES " \t\n\v\f\r"
#define EXCERPT_BYTES_MAX 24

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

int error_place(struct error *err, const char *text, const char *at)
{
    size_t characters = 1;
    int length = (int)strnlen(at, EXCERPT_BYTES_MAX);

    if (length == 0)
        return error_wrap(err, "at the end of the condition");
    for (; text < at; text++)
        characters += !is_continuation(*text);
    while (is_continuation(at[length]))
        length++;
    return error_wrap(err, "at character %zu of the condition, near \"%.*s\"", characters, length,
                      at);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

/* The functions below give the end of the token that starts at `at`, or NULL if there is none. */

static const char *quoted_end(const char *at)
{
    char quote = *at;

    while ((at = strchr(at + 1, quote)))
        if (*++at != quote)
            break;
    return at;
}

static const char *number_end(const char *at)
{
    at += strspn(at, DIGITS);
    if (*at == '.')
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        at += 1 + (at[1] == '+' || at[1] == '-');
        if (!isdigit((unsigned char)*at))
            return NULL;
        at += strspn(at, DIGITS);
    }
    return is_word_byte(*at) || *at == '.' ? NULL : at;
}

static const char *symbol_end(const char *at)
{
    static const char *const symbols[] = {"<=>", "<=", ">=", "<>", "!=", "==", "=", "<",
                                          ">",   "(",  ")",  ",",  ".",  "+",  "-"};

    for (size_t i = 0; i < ARRAY_LEN(symbols); i++)
        if (text_after(at, symbols[i]))
            return at + strlen(symbols[i]);
    return NULL;
}

static int read_token(const char *at, struct token *ret_token, struct error *err)
{
    enum token_kind kind = TOKEN_END;
    const char *problem = NULL;
    const char *end = at;

    if (*at == '\'' || *at == '"' || *at == '`') {
        kind = *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED_NAME;
        end = quoted_end(at);
        problem = "the quote is never closed";
    } else if (isdigit((unsigned char)at[*at == '.'])) {
        kind = TOKEN_NUMBER;
        end = number_end(at);
        problem = "this is not a number";
    } else if (is_word_byte(*at)) {
        kind = TOKEN_WORD;
        while (is_word_byte(*end))
            end++;
    } else if (*at != '\0') {
        kind = TOKEN_SYMBOL;
        end = symbol_end(at);
        problem = "this symbol is not supported";
    }
    if (!end)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s", problem);
    *ret_token = (struct token){kind, {at, (size_t)(end - at)}};
    return 0;
}

int tokens_read(const char *text, struct token **ret_tokens, struct error *err)
{
    CLEANUP(freep) struct token *tokens = NULL;
    size_t capacity = 0;
    const char *at = text;

    for (size_t count = 0; count == 0 || tokens[count - 1].kind != TOKEN_END; count++) {
        tokens = array_grow(tokens, count, &capacity, sizeof(*tokens));
        at += strspn(at, SPACES);
        if (read_token(at, &tokens[count], err) < 0) {
            error_place(err, text, at);
            return -1;
        }
        at += tokens[count].source.length;
    }
    *ret_tokens = TAKE(tokens);
    return 0;
}

bool token_is(const struct token *token, const char *spelling)
{
    return token->source.length == strlen(spelling) &&
           strncasecmp(token->source.data, spelling, token->source.length) == 0;
}

char *token_text(const struct token *token)
{
    struct span source = token->source;
    struct buf text = {0};

    if (token->kind != TOKEN_STRING && token->kind != TOKEN_QUOTED_NAME)
        return xmemdup(source.data, source.length);
    for (size_t i = 1; i + 1 < source.length; i += source.data[i] == source.data[0] ? 2 : 1)
        buf_putc(&text, source.data[i]);
    return buf_take(&text);
}
