/* Each node is asked whether some row of the file may make it true or, under NOT, false. A row
 * that makes it null does neither, which is all that SQL's three-valued logic needs. */
#include "proto/predicate/predicate.h"

#include "proto/predicate/parser.h"
#include "proto/snapshot_state.h"

/* Each costs up to two more walks of the tree for a file. */
#define SPLIT_COLUMNS_MAX 4

struct predicate {
    struct tree tree;
    const struct node *root;
    struct column *reals[SPLIT_COLUMNS_MAX];
    size_t real_count;
};

/* The rows in question: all of a file's, or those in which `split` is NaN, or the others. */
struct rows {
    struct columns *columns;
    const struct column *split;
    bool nan;
};

static void note_real(struct predicate *predicate, struct column *column)
{
    if (!column || !type_is_real(column->domain.type.kind) || column->is_partition)
        return;
    for (size_t i = 0; i < predicate->real_count; i++)
        if (predicate->reals[i] == column)
            return;
    if (predicate->real_count < SPLIT_COLUMNS_MAX)
        predicate->reals[predicate->real_count++] = column;
}

int predicate_parse(const char *text, const struct snapshot *snapshot,
                    struct predicate **ret_predicate, struct error *err)
{
    CLEANUP(predicate_freep) struct predicate *predicate = xcalloc(1, sizeof(*predicate));

    predicate->tree.columns = columns_new(snapshot->config);
    predicate->root = parse_condition(&predicate->tree, text, err);
    if (!predicate->root)
        return -1;
    for (const struct node *node = predicate->tree.newest; node; node = node->older)
        note_real(predicate, node->column);
    *ret_predicate = TAKE(predicate);
    return 0;
}

void predicate_free(struct predicate *predicate)
{
    if (!predicate)
        return;
    tree_done(&predicate->tree);
    free(predicate);
}

static bool list_may_be(const struct node *node, const struct interval *range, bool wanted)
{
    size_t first = 0;

    for (size_t end = node->literal_count; first < end;) {
        size_t middle = first + (end - first) / 2;

        if (value_compare(&node->literals[middle].high, &range->low) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == node->literal_count)
        return !wanted;

    const struct interval *literal = &node->literals[first];
    if (wanted)
        return value_compare(&literal->low, &range->high) <= 0;
    /* Only if both are one and the same value is no row left to differ. */
    return value_compare(&literal->low, &range->high) != 0 ||
           value_compare(&literal->high, &range->low) != 0;
}

static bool range_may_be(const struct node *node, const struct interval *range, bool wanted)
{
    if (node->kind == NODE_IN)
        return list_may_be(node, range, wanted);

    bool less = node->kind == NODE_LESS || node->kind == NODE_LESS_OR_EQUAL;
    bool strict = node->kind == NODE_LESS || node->kind == NODE_GREATER;
    int order = less == wanted ? value_compare(&range->low, &node->literals->high)
                               : value_compare(&node->literals->low, &range->high);
    return strict == wanted ? order < 0 : order <= 0;
}

static bool leaf_may_be(const struct node *node, const struct rows *rows, bool wanted)
{
    static const struct interval nan = {{.number = RANK_NAN}, {.number = RANK_NAN}};
    const struct contents *contents = columns_read(rows->columns, node->column);
    bool is_split = node->column == rows->split;
    bool nans = contents->nans && (!is_split || rows->nan);
    bool others = !is_split || !rows->nan;

    if (node->kind == NODE_IS_NULL)
        return wanted ? others && contents->nulls : nans || (others && contents->values);
    /* NaN is the greatest value in Spark, and fails every comparison in Trino. */
    if (nans && (!wanted || range_may_be(node, &nan, true)))
        return true;
    return others && contents->values && range_may_be(node, &contents->range, wanted);
}

static bool may_be(const struct node *node, const struct rows *rows, bool wanted)
{
    switch (node->kind) {
    case NODE_TRUE:
        return wanted;
    case NODE_FALSE:
        return !wanted;
    case NODE_NULL:
        return false;
    case NODE_UNDECIDED:
        return true;
    case NODE_NOT:
        return may_be(node->first_child, rows, !wanted);
    case NODE_AND:
    case NODE_OR:
    case NODE_EITHER: {
        bool one_suffices = node->kind == NODE_EITHER || (node->kind == NODE_OR) == wanted;

        for (const struct node *child = node->first_child; child; child = child->sibling)
            if (may_be(child, rows, wanted) == one_suffices)
                return one_suffices;
        return !one_suffices;
    }
    default:
        return leaf_may_be(node, rows, wanted);
    }
}

static bool file_may_match(struct predicate *predicate, struct span action)
{
    struct columns *columns = predicate->tree.columns;

    columns_open(columns, action);
    if (!may_be(predicate->root, &(struct rows){.columns = columns}, true))
        return false;
    /* In `x > 5 AND x < 9`, a NaN must not answer for the first test and a 1 for the second. */
    for (size_t i = 0; i < predicate->real_count; i++)
        if (!may_be(predicate->root, &(struct rows){columns, predicate->reals[i], false}, true) &&
            !may_be(predicate->root, &(struct rows){columns, predicate->reals[i], true}, true))
            return false;
    return true;
}

void predicate_filter(struct predicate *predicate, struct buf *lines)
{
    size_t kept = 0;

    for (size_t at = 0; at < lines->length;) {
        const char *line = lines->data + at;
        const char *newline = memchr(line, '\n', lines->length - at);
        size_t length = newline ? (size_t)(newline - line) + 1 : lines->length - at;

        if (file_may_match(predicate, (struct span){line, length})) {
            memmove(lines->data + kept, line, length);
            kept += length;
        }
        at += length;
    }
    buf_truncate(lines, kept);
}
