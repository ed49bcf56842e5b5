#include "proto/predicate/parser.h"

#include "lib/clock.h"
#include "proto/predicate/lexer.h"

struct parser {
    struct tree *tree;
    const struct token *next;
    unsigned depth;
    struct error *err;
};

/* Says what is wrong at the next token. Gives NULL. */
static struct node *refuse(const struct parser *parser, const char *problem)
{
    error_format(parser->err, ERR_INVALID_ARGUMENT, "%s", problem);
    error_place(parser->err, parser->tree->source, parser->next->source.data);
    return NULL;
}

static bool take(struct parser *parser, const char *spelling)
{
    if (!token_is(parser->next, spelling))
        return false;
    parser->next++;
    return true;
}

/* Gives `holds`, having failed with `problem` if it does not. */
static bool require(const struct parser *parser, bool holds, const char *problem)
{
    if (!holds)
        refuse(parser, problem);
    return holds;
}

static const char *keep(struct parser *parser, char *text)
{
    text_list_add(&parser->tree->texts, text);
    return text;
}

static bool is_name(const struct token *token)
{
    return token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED_NAME;
}

static bool is_reserved(const struct token *token)
{
    return token_is(token, "AND") || token_is(token, "OR") || token_is(token, "NOT");
}

static bool parse_column(struct parser *parser, struct operand *operand)
{
    CLEANUP(text_list_done) struct text_list path = {0};

    if (!require(parser, is_name(parser->next) && !is_reserved(parser->next),
                 "expected a column or a literal") ||
        !require(parser, !token_is(parser->next + 1, "("), "functions are not supported"))
        return false;
    do {
        if (!require(parser, is_name(parser->next), "expected the name of a field"))
            return false;
        text_list_add(&path, token_text(parser->next++));
    } while (take(parser, "."));

    if (columns_bind(parser->tree->columns, &path, &operand->column, parser->err) == 0)
        return true;
    error_place(parser->err, parser->tree->source, operand->at);
    return false;
}

static bool parse_number(struct parser *parser, struct operand *operand)
{
    bool negative = !take(parser, "+") && take(parser, "-");
    struct span digits = parser->next->source;

    if (!require(parser, parser->next->kind == TOKEN_NUMBER, "expected a number"))
        return false;
    parser->next++;
    operand->kind = LITERAL_NUMBER;
    operand->text =
        keep(parser, xasprintf("%s%.*s", negative ? "-" : "", (int)digits.length, digits.data));
    return true;
}

static bool parse_time(struct parser *parser, struct operand *operand)
{
    bool is_date = token_is(parser->next, "DATE");
    bool is_local = token_is(parser->next, "TIMESTAMP_NTZ");
    struct parsed_time time;

    operand->kind = is_date ? LITERAL_DATE : LITERAL_TIMESTAMP;
    operand->text = keep(parser, token_text(parser->next + 1));
    bool valid = time_parse(operand->text, &time);
    if (!require(parser, !is_date || (valid && !time.has_time), "expected a date as YYYY-MM-DD") ||
        !require(parser, valid, "expected a timestamp as YYYY-MM-DD HH:MM:SS") ||
        !require(parser, !is_local || !time.has_zone, "a TIMESTAMP_NTZ has no zone"))
        return false;
    parser->next += 2;
    return true;
}

static bool parse_operand(struct parser *parser, struct operand *operand)
{
    const struct token *token = parser->next;

    *operand = (struct operand){.at = token->source.data, .kind = LITERAL_NULL, .text = ""};
    if (take(parser, "NULL"))
        return true;
    if (take(parser, "TRUE") || take(parser, "FALSE")) {
        operand->kind = LITERAL_BOOLEAN;
        operand->text = token_is(token, "TRUE") ? "true" : "false";
        return true;
    }
    if (token->kind == TOKEN_STRING) {
        operand->kind = LITERAL_STRING;
        operand->text = keep(parser, token_text(parser->next++));
        return true;
    }
    if (token->kind == TOKEN_NUMBER || token_is(token, "-") || token_is(token, "+"))
        return parse_number(parser, operand);
    /* Without a string after them, these are the names of columns. */
    if ((token_is(token, "DATE") || token_is(token, "TIMESTAMP") ||
         token_is(token, "TIMESTAMP_NTZ")) &&
        token[1].kind == TOKEN_STRING)
        return parse_time(parser, operand);
    return parse_column(parser, operand);
}

static struct node *negate_if(struct parser *parser, bool negated, struct node *node)
{
    return node && negated ? tree_not(parser->tree, node) : node;
}

static struct node *parse_in(struct parser *parser, const struct operand *left)
{
    CLEANUP(freep) struct operand *items = NULL;
    size_t capacity = 0;
    size_t count = 0;

    if (!take(parser, "("))
        return refuse(parser, "expected '('");
    do {
        items = array_grow(items, count, &capacity, sizeof(*items));
        if (!parse_operand(parser, &items[count++]))
            return NULL;
    } while (take(parser, ","));
    if (!take(parser, ")"))
        return refuse(parser, "expected ',' or ')'");
    return tree_in(parser->tree, left, items, count, parser->err);
}

static struct node *parse_comparison(struct parser *parser, const struct operand *left,
                                     enum node_kind kind)
{
    struct operand right;

    if (!parse_operand(parser, &right))
        return NULL;
    return tree_compare(parser->tree, left, kind, &right, parser->err);
}

static struct node *parse_between(struct parser *parser, const struct operand *left)
{
    struct node *from = parse_comparison(parser, left, NODE_GREATER_OR_EQUAL);

    if (!from || !require(parser, take(parser, "AND"), "expected the AND of BETWEEN"))
        return NULL;
    struct node *to = parse_comparison(parser, left, NODE_LESS_OR_EQUAL);
    return to ? tree_pair(parser->tree, NODE_AND, from, to) : NULL;
}

static struct node *parse_like(struct parser *parser, const struct operand *left)
{
    struct operand pattern;

    if (!parse_operand(parser, &pattern))
        return NULL;
    return tree_like(parser->tree, left, &pattern, parser->err);
}

static struct node *parse_is(struct parser *parser, const struct operand *left)
{
    bool negated = take(parser, "NOT");

    if (!take(parser, "NULL"))
        return refuse(parser, "expected NULL");
    return negate_if(parser, negated, tree_is_null(parser->tree, left));
}

static struct node *parse_test(struct parser *parser)
{
    static const struct {
        const char *symbol;
        enum node_kind kind;
        bool negated;
    } comparisons[] = {
        {"=", NODE_IN, false},      {"==", NODE_IN, false},
        {"!=", NODE_IN, true},      {"<>", NODE_IN, true},
        {"<", NODE_LESS, false},    {"<=", NODE_LESS_OR_EQUAL, false},
        {">", NODE_GREATER, false}, {">=", NODE_GREATER_OR_EQUAL, false},
    };
    struct operand left;
    struct operand right;

    if (!parse_operand(parser, &left))
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(comparisons); i++)
        if (take(parser, comparisons[i].symbol))
            return negate_if(parser, comparisons[i].negated,
                             parse_comparison(parser, &left, comparisons[i].kind));
    if (take(parser, "<=>"))
        return parse_operand(parser, &right)
                   ? tree_null_safe_equal(parser->tree, &left, &right, parser->err)
                   : NULL;
    if (take(parser, "IS"))
        return parse_is(parser, &left);

    bool negated = take(parser, "NOT");
    if (take(parser, "IN"))
        return negate_if(parser, negated, parse_in(parser, &left));
    if (take(parser, "BETWEEN"))
        return negate_if(parser, negated, parse_between(parser, &left));
    if (take(parser, "LIKE"))
        return negate_if(parser, negated, parse_like(parser, &left));
    if (negated)
        return refuse(parser, "expected IN, BETWEEN or LIKE");
    if (parser->next->kind != TOKEN_END && !token_is(parser->next, ")") &&
        !is_reserved(parser->next))
        return refuse(parser, "expected a comparison, IS, IN, BETWEEN or LIKE");
    return tree_truth(parser->tree, &left, parser->err);
}

static struct node *parse_chain(struct parser *parser, enum node_kind kind);

static struct node *parse_factor(struct parser *parser)
{
    bool negated = token_is(parser->next, "NOT");

    if (!negated && !token_is(parser->next, "("))
        return parse_test(parser);
    if (parser->depth == PREDICATE_DEPTH_MAX) {
        error_format(parser->err, ERR_INVALID_ARGUMENT, "it is nested more than %d levels deep",
                     PREDICATE_DEPTH_MAX);
        error_place(parser->err, parser->tree->source, parser->next->source.data);
        return NULL;
    }
    parser->next++;
    parser->depth++;
    struct node *node = negated ? parse_factor(parser) : parse_chain(parser, NODE_OR);
    parser->depth--;
    if (node && !negated && !take(parser, ")"))
        return refuse(parser, "expected AND, OR or ')'");
    return negate_if(parser, negated, node);
}

/* An OR of ANDs, or an AND of factors. */
static struct node *parse_chain(struct parser *parser, enum node_kind kind)
{
    const char *keyword = kind == NODE_OR ? "OR" : "AND";
    struct node *chain = NULL;

    do {
        struct node *node = kind == NODE_OR ? parse_chain(parser, NODE_AND) : parse_factor(parser);

        if (!node || (!chain && !token_is(parser->next, keyword)))
            return node;
        if (!chain)
            chain = tree_node(parser->tree, kind);
        node_adopt(chain, node);
    } while (take(parser, keyword));
    return chain;
}

struct node *parse_condition(struct tree *tree, const char *text, struct error *err)
{
    CLEANUP(freep) struct token *tokens = NULL;
    size_t length = strlen(text);

    if (length > PREDICATE_BYTES_MAX) {
        error_format(err, ERR_INVALID_ARGUMENT, "the condition is longer than %zu bytes",
                     PREDICATE_BYTES_MAX);
        return NULL;
    }
    if (!utf8_valid(text, length)) {
        error_format(err, ERR_INVALID_ARGUMENT, "the condition is not valid UTF-8");
        return NULL;
    }
    if (tokens_read(text, &tokens, err) < 0)
        return NULL;

    struct parser parser = {.tree = tree, .next = tokens, .err = err};
    tree->source = text;
    struct node *root = parse_chain(&parser, NODE_OR);
    if (root && parser.next->kind != TOKEN_END)
        root = refuse(&parser, "expected AND, OR or the end");
    tree->source = NULL;
    return root;
}
