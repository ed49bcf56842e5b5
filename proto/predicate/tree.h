/* A condition as a tree, and the forms of SQL that reduce to its few kinds of node. */
#pragma once

#include "proto/predicate/columns.h"

enum node_kind {
    NODE_TRUE,
    NODE_FALSE,
    NODE_NULL,
    NODE_UNDECIDED, /* statistics cannot tell */
    NODE_NOT,
    NODE_AND,
    NODE_OR,
    NODE_EITHER, /* engines differ on which of the children is meant */
    NODE_IS_NULL,
    NODE_IN,
    NODE_LESS,
    NODE_LESS_OR_EQUAL,
    NODE_GREATER,
    NODE_GREATER_OR_EQUAL,
};

struct node {
    enum node_kind kind;
    struct node *first_child, *sibling;
    struct node *last_cheap; /* of the children that need no statistics */
    bool needs_stats;
    struct column *column;
    struct interval *literals; /* one; for NODE_IN any number, with both ends ascending */
    size_t literal_count;
    struct node *older; /* in the tree's list of all nodes */
};

/* Owns the nodes, and the texts that they borrow. */
struct tree {
    struct columns *columns;
    struct node *newest;
    struct text_list texts;
    const char *source; /* the condition, while it is being parsed */
};

/* A column, or else a literal. */
struct operand {
    const char *at; /* in the source */
    struct column *column;
    enum literal_kind kind;
    const char *text; /* lives as long as the tree */
};

void tree_done(struct tree *tree);

struct node *tree_node(struct tree *tree, enum node_kind kind);
/* Children that need no statistics go first, so that they may spare reading them. */
void node_adopt(struct node *parent, struct node *child);
struct node *tree_not(struct tree *tree, struct node *child);
struct node *tree_pair(struct tree *tree, enum node_kind kind, struct node *a, struct node *b);
struct node *tree_is_null(struct tree *tree, const struct operand *operand);

/* These give NULL, and name the place, when the operands do not suit each other. */

/* `kind` is an inequality, or NODE_IN for equality. */
struct node *tree_compare(struct tree *tree, const struct operand *left, enum node_kind kind,
                          const struct operand *right, struct error *err);
struct node *tree_null_safe_equal(struct tree *tree, const struct operand *left,
                                  const struct operand *right, struct error *err);
struct node *tree_in(struct tree *tree, const struct operand *left, const struct operand *items,
                     size_t count, struct error *err);
struct node *tree_like(struct tree *tree, const struct operand *left, const struct operand *pattern,
                       struct error *err);
/* An operand that stands alone. */
struct node *tree_truth(struct tree *tree, const struct operand *operand, struct error *err);
