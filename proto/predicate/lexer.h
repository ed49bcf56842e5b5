/* Cuts a condition into tokens. */
#pragma once

#include "proto/scan.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* a keyword or a name */
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER, /* without its sign */
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    struct span source; /* with its quotes */
};

/* On success the caller frees *ret_tokens, which ends with TOKEN_END and borrows from `text`. */
int tokens_read(const char *text, struct token **ret_tokens, struct error *err);

/* Whether it is this keyword, in any case, or this symbol. */
bool token_is(const struct token *token, const char *spelling);
/* What it says, without quotes. The caller frees it. */
char *token_text(const struct token *token);

/* Puts the place `at` in `text` before the error's message. Gives -1. */
int error_place(struct error *err, const char *text, const char *at);
