#include "proto/predicate/tree.h"

#include "proto/predicate/lexer.h"

void tree_done(struct tree *tree)
{
    while (tree->newest) {
        struct node *node = tree->newest;

        tree->newest = node->older;
        free(node->literals);
        free(node);
    }
    text_list_done(&tree->texts);
    columns_free(TAKE(tree->columns));
}

struct node *tree_node(struct tree *tree, enum node_kind kind)
{
    struct node *node = xmalloc(sizeof(*node));

    *node = (struct node){.kind = kind, .older = tree->newest};
    tree->newest = node;
    return node;
}

void node_adopt(struct node *parent, struct node *child)
{
    struct node **link = parent->last_cheap ? &parent->last_cheap->sibling : &parent->first_child;

    if (!child->needs_stats)
        parent->last_cheap = child;
    child->sibling = *link;
    *link = child;
    parent->needs_stats |= child->needs_stats;
}

struct node *tree_not(struct tree *tree, struct node *child)
{
    struct node *node = tree_node(tree, NODE_NOT);

    node_adopt(node, child);
    return node;
}

struct node *tree_pair(struct tree *tree, enum node_kind kind, struct node *a, struct node *b)
{
    struct node *node = tree_node(tree, kind);

    node_adopt(node, a);
    node_adopt(node, b);
    return node;
}

static struct node *leaf_new(struct tree *tree, enum node_kind kind, struct column *column)
{
    struct node *node = tree_node(tree, kind);

    node->column = column;
    node->needs_stats = !column->is_partition;
    return node;
}

static struct node *constant(struct tree *tree, bool truth)
{
    return tree_node(tree, truth ? NODE_TRUE : NODE_FALSE);
}

static bool is_null(const struct operand *operand)
{
    return !operand->column && operand->kind == LITERAL_NULL;
}

struct node *tree_is_null(struct tree *tree, const struct operand *operand)
{
    if (!operand->column)
        return constant(tree, is_null(operand));
    return leaf_new(tree, NODE_IS_NULL, operand->column);
}

static struct node *refuse(const struct tree *tree, const struct operand *operand,
                           const char *problem, struct error *err)
{
    error_format(err, ERR_INVALID_ARGUMENT, "%s", problem);
    error_place(err, tree->source, operand->at);
    return NULL;
}

static struct node *refuse_literal(const struct tree *tree, const struct column *column,
                                   const struct operand *literal, struct error *err)
{
    const json_t *type = json_object_get(column->field, "type");
    const char *name = json_is_string(type) ? json_string_value(type) : json_get_text(type, "type");

    error_format(err, ERR_INVALID_ARGUMENT, "'%.100s' does not fit '%.200s', whose type is %.100s",
                 literal->text, field_name(column->field), name ? name : "unknown");
    error_place(err, tree->source, literal->at);
    return NULL;
}

static int compare_intervals(const void *one, const void *other)
{
    const struct interval *a = one;
    const struct interval *b = other;
    int order = value_compare(&a->low, &b->low);

    return order != 0 ? order : value_compare(&a->high, &b->high);
}

static void sort_literals(struct node *node)
{
    struct interval *literals = node->literals;

    qsort(literals, node->literal_count, sizeof(*literals), compare_intervals);
    for (size_t i = 1; i < node->literal_count; i++)
        if (value_compare(&literals[i].high, &literals[i - 1].high) < 0)
            literals[i].high = literals[i - 1].high;
}

static struct node *leaf_with(struct tree *tree, enum node_kind kind, struct column *column,
                              const struct operand *literals, size_t count, struct error *err)
{
    struct node *node = leaf_new(tree, kind, column);

    node->literals = xcalloc(count, sizeof(*node->literals));
    for (size_t i = 0; i < count; i++) {
        struct interval *next = &node->literals[node->literal_count];

        if (!interval_of_literal(&column->domain, literals[i].kind, literals[i].text, next))
            return refuse_literal(tree, column, &literals[i], err);
        /* Nothing equals a number that lies between two of the type's. */
        node->literal_count += kind != NODE_IN || !next->low.above;
    }
    sort_literals(node);
    return node;
}

/* Given `month = 1` on a string, some engines look for '1' and others cast and find '01' too. */
static struct node *column_test(struct tree *tree, enum node_kind kind, struct column *column,
                                const struct operand *literals, size_t count, struct error *err)
{
    struct node *node = leaf_with(tree, kind, column, literals, count, err);
    bool has_number = false;

    for (size_t i = 0; i < count; i++)
        has_number |= literals[i].kind == LITERAL_NUMBER;
    if (!node || !has_number || column->domain.type.kind != TYPE_STRING)
        return node;

    struct error ignored;
    struct column *cast = columns_cast(tree->columns, column);
    struct node *numeric = leaf_with(tree, kind, cast, literals, count, &ignored);
    return tree_pair(tree, NODE_EITHER, node, numeric ? numeric : tree_node(tree, NODE_UNDECIDED));
}

/* Programs that build conditions write such things as `1 = 1` and `1 = 0`. */
static struct node *compare_literals(struct tree *tree, const struct operand *left,
                                     enum node_kind kind, const struct operand *right)
{
    struct domain domain = {.type.kind = left->kind == LITERAL_STRING ? TYPE_STRING : TYPE_LONG};
    struct interval a;
    struct interval b;

    if (left->kind != right->kind || !interval_of_literal(&domain, left->kind, left->text, &a) ||
        !interval_of_literal(&domain, right->kind, right->text, &b))
        return tree_node(tree, NODE_UNDECIDED);

    int order = value_compare(&a.low, &b.low);
    if (order < 0)
        return constant(tree, kind == NODE_LESS || kind == NODE_LESS_OR_EQUAL);
    if (order > 0)
        return constant(tree, kind == NODE_GREATER || kind == NODE_GREATER_OR_EQUAL);
    /* They may differ in digits that the comparison did not reach. */
    if (!text_equal(left->text, right->text))
        return tree_node(tree, NODE_UNDECIDED);
    return constant(tree, kind != NODE_LESS && kind != NODE_GREATER);
}

struct node *tree_compare(struct tree *tree, const struct operand *left, enum node_kind kind,
                          const struct operand *right, struct error *err)
{
    static const enum node_kind mirrored[] = {
        [NODE_IN] = NODE_IN,
        [NODE_LESS] = NODE_GREATER,
        [NODE_LESS_OR_EQUAL] = NODE_GREATER_OR_EQUAL,
        [NODE_GREATER] = NODE_LESS,
        [NODE_GREATER_OR_EQUAL] = NODE_LESS_OR_EQUAL,
    };

    if (is_null(left) || is_null(right))
        return tree_node(tree, NODE_NULL);
    if (left->column && right->column)
        return tree_node(tree, NODE_UNDECIDED);
    if (left->column)
        return column_test(tree, kind, left->column, right, 1, err);
    if (right->column)
        return column_test(tree, mirrored[kind], right->column, left, 1, err);
    return compare_literals(tree, left, kind, right);
}

struct node *tree_null_safe_equal(struct tree *tree, const struct operand *left,
                                  const struct operand *right, struct error *err)
{
    if (is_null(left) || is_null(right))
        return tree_is_null(tree, is_null(left) ? right : left);

    struct node *equal = tree_compare(tree, left, NODE_IN, right, err);
    if (!equal || !left->column == !right->column)
        return equal;
    struct node *absent = tree_is_null(tree, left->column ? left : right);
    return tree_pair(tree, NODE_AND, equal, tree_not(tree, absent));
}

struct node *tree_in(struct tree *tree, const struct operand *left, const struct operand *items,
                     size_t count, struct error *err)
{
    CLEANUP(freep) struct operand *literals = xcalloc(count, sizeof(*literals));
    struct node *any = tree_node(tree, NODE_OR);
    size_t literal_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (left->column && !items[i].column && !is_null(&items[i])) {
            literals[literal_count++] = items[i];
            continue;
        }
        struct node *equal = tree_compare(tree, left, NODE_IN, &items[i], err);
        if (!equal)
            return NULL;
        node_adopt(any, equal);
    }
    if (literal_count == 0)
        return any;

    struct node *listed = column_test(tree, NODE_IN, left->column, literals, literal_count, err);
    if (!listed)
        return NULL;
    node_adopt(any, listed);
    return any;
}

static struct node *text_test(struct tree *tree, enum node_kind kind, struct column *column,
                              struct value value)
{
    struct node *node = leaf_new(tree, kind, column);

    node->literals = xmalloc(sizeof(*node->literals));
    node->literals[node->literal_count++] = (struct interval){value, value};
    return node;
}

struct node *tree_like(struct tree *tree, const struct operand *left, const struct operand *pattern,
                       struct error *err)
{
    if (!left->column || left->column->domain.type.kind != TYPE_STRING)
        return refuse(tree, left, "LIKE needs a string column", err);
    if (is_null(pattern))
        return tree_node(tree, NODE_NULL);
    if (pattern->column)
        return tree_node(tree, NODE_UNDECIDED);
    if (pattern->kind != LITERAL_STRING)
        return refuse(tree, pattern, "LIKE needs a pattern in single quotes", err);

    /* A backslash is an escape to some engines and a character to others. */
    struct value first = {.text = {pattern->text, strcspn(pattern->text, "%_\\")}};
    struct value last = {.text = first.text, .above = true};
    const char *rest = pattern->text + first.text.length;
    if (*rest == '\0')
        return text_test(tree, NODE_IN, left->column, first);

    struct node *node = tree_node(tree, NODE_AND);
    node_adopt(node, text_test(tree, NODE_GREATER_OR_EQUAL, left->column, first));
    node_adopt(node, text_test(tree, NODE_LESS_OR_EQUAL, left->column, last));
    if (rest[strspn(rest, "%")] != '\0')
        node_adopt(node, tree_node(tree, NODE_UNDECIDED));
    return node;
}

struct node *tree_truth(struct tree *tree, const struct operand *operand, struct error *err)
{
    const struct operand yes = {.at = operand->at, .kind = LITERAL_BOOLEAN, .text = "true"};

    if (is_null(operand))
        return tree_node(tree, NODE_NULL);
    if (!operand->column && operand->kind == LITERAL_BOOLEAN)
        return constant(tree, text_equal(operand->text, yes.text));
    if (operand->column && operand->column->domain.type.kind == TYPE_BOOLEAN)
        return tree_compare(tree, operand, NODE_IN, &yes, err);
    return refuse(tree, operand, "this is not a boolean, so it needs a comparison", err);
}
