#include "proto/optimize/curve.h"

/* A box may be this much of a file too large before it is cut. */
#define FILE_EXCESS_MAX 0.2
/* No cut makes a box of less than this much of a file. */
#define FILE_SHARE_MIN 0.25
/* Real keys need far fewer cuts above a cell. */
#define DEPTH_MAX 64
#define LOCATE_ROWS 256

/* A cut, or a cell, which leads to itself. */
struct curve_node {
    struct sort_key bound; /* the least key on the high side */
    uint32_t column;       /* among the ranks' */
    uint32_t next[2];
    uint32_t cell;
};

struct builder {
    struct curve *curve;
    size_t node_count, node_capacity, box_capacity;
    double file_rows, cell_rows;
    /* For each column, the sample's values. A region has one span of each list, ascending. */
    const struct ranked_value ***lists;
    const struct ranked_value **spare;
    bool *is_high; /* by row of the sample */
};

struct region {
    size_t first, end;
    unsigned depth;
    bool is_boxed;
};

struct cut {
    size_t column;
    size_t at; /* in that column's list; 0 for no cut */
};

/* The place nearest to `wanted` that parts no equal values and leaves `margin` rows on each side;
 * or 0. */
static size_t nearest_gap(const struct ranked_value **list, struct region region, size_t wanted,
                          size_t margin)
{
    size_t low = wanted, high = wanted;

    while (low > region.first && list[low - 1]->rank == list[wanted]->rank)
        low--;
    while (high < region.end && list[high]->rank == list[wanted]->rank)
        high++;

    bool low_fits = low >= region.first + margin && low + margin <= region.end;
    bool high_fits = high >= region.first + margin && high + margin <= region.end;
    if (low_fits && (!high_fits || wanted - low <= high - wanted))
        return low;
    return high_fits ? high : 0;
}

/* A cut on the way to `parts` equal parts. */
static struct cut choose_cut(const struct builder *builder, struct region region, size_t parts,
                             size_t margin)
{
    size_t rows = region.end - region.first;
    struct cut best = {0};
    uint32_t best_spread = 0;

    if (parts < 2 || rows < 2 || region.depth == DEPTH_MAX)
        return best;
    for (size_t i = 0; i < builder->curve->ranks->column_count; i++) {
        const struct ranked_value **list = builder->lists[i];
        uint32_t spread = list[region.end - 1]->end - list[region.first]->rank;
        size_t at = nearest_gap(list, region, region.first + rows * (parts / 2) / parts, margin);

        if (at > 0 && spread > best_spread) {
            best = (struct cut){i, at};
            best_spread = spread;
        }
    }
    return best;
}

static void part_lists(struct builder *builder, struct region region, struct cut cut)
{
    for (size_t i = region.first; i < region.end; i++)
        builder->is_high[builder->lists[cut.column][i]->row] = i >= cut.at;
    for (size_t column = 0; column < builder->curve->ranks->column_count; column++) {
        const struct ranked_value **list = builder->lists[column];
        size_t low = region.first, high = 0;

        for (size_t i = region.first; i < region.end; i++) {
            if (builder->is_high[list[i]->row])
                builder->spare[high++] = list[i];
            else
                list[low++] = list[i];
        }
        memcpy(list + low, builder->spare, high * sizeof(*list));
    }
}

static void begin_box(struct builder *builder, double files)
{
    struct curve *curve = builder->curve;

    curve->boxes =
        array_grow(curve->boxes, curve->box_count, &builder->box_capacity, sizeof(*curve->boxes));
    curve->boxes[curve->box_count++] =
        (struct curve_box){.first_cell = curve->cell_count, .files = files};
}

/* Returns the number of the region's node. */
static uint32_t divide(struct builder *builder, struct region region)
{
    struct curve *curve = builder->curve;
    double rows = (double)(region.end - region.first);
    uint32_t number = (uint32_t)builder->node_count++;
    struct cut cut = {0};

    curve->nodes = array_grow(curve->nodes, number, &builder->node_capacity, sizeof(*curve->nodes));
    if (!region.is_boxed) {
        double files = rows / builder->file_rows;

        cut = choose_cut(builder, region, (size_t)(files + 1 - FILE_EXCESS_MAX),
                         (size_t)(builder->file_rows * FILE_SHARE_MIN) + 1);
        region.is_boxed = cut.at == 0;
        if (region.is_boxed)
            begin_box(builder, files);
    }
    if (region.is_boxed)
        cut = choose_cut(builder, region, (size_t)(rows / builder->cell_rows + 0.5), 1);
    if (cut.at == 0) {
        curve->nodes[number] =
            (struct curve_node){.next = {number, number}, .cell = curve->cell_count++};
        curve->boxes[curve->box_count - 1].end_cell = curve->cell_count;
        return number;
    }

    struct curve_node node = {.bound = builder->lists[cut.column][cut.at]->key,
                              .column = (uint32_t)cut.column};
    struct region low = {region.first, cut.at, region.depth + 1, region.is_boxed};
    struct region high = {cut.at, region.end, region.depth + 1, region.is_boxed};

    part_lists(builder, region, cut);
    node.next[0] = divide(builder, low);
    node.next[1] = divide(builder, high);
    curve->nodes[number] = node;
    return number;
}

struct curve *curve_new(const struct ranks *ranks, size_t files, size_t cells)
{
    size_t rows = ranks->row_count;
    struct builder builder = {
        .curve = xcalloc(1, sizeof(*builder.curve)),
        .file_rows = (double)MAX(rows, 1) / (double)files,
        .cell_rows = (double)MAX(rows, 1) / (double)cells,
        .lists = xcalloc(ranks->column_count, sizeof(*builder.lists)),
        .spare = xcalloc(rows + 1, sizeof(*builder.spare)),
        .is_high = xcalloc(rows + 1, sizeof(*builder.is_high)),
    };

    builder.curve->ranks = ranks;
    for (size_t column = 0; column < ranks->column_count; column++) {
        builder.lists[column] = xcalloc(rows + 1, sizeof(**builder.lists));
        for (size_t i = 0; i < rows; i++)
            builder.lists[column][i] = &ranks->columns[column].values[i];
    }
    divide(&builder, (struct region){.end = rows});
    for (size_t column = 0; column < ranks->column_count; column++)
        free(builder.lists[column]);
    free(builder.lists);
    free(builder.spare);
    free(builder.is_high);
    return builder.curve;
}

void curve_free(struct curve *curve)
{
    if (!curve)
        return;
    free(curve->boxes);
    free(curve->nodes);
    free(curve);
}

/* The rows go down together, a level at a time, so that none waits for the loads of another. `keys`
 * has LOCATE_ROWS for each column. */
static void descend(const struct curve_node *nodes, const struct sort_key *keys, size_t count,
                    uint32_t *places)
{
    memset(places, 0, count * sizeof(*places));
    for (uint32_t moved = 1; moved;) {
        moved = 0;
        for (size_t i = 0; i < count; i++) {
            const struct curve_node *node = &nodes[places[i]];
            const struct sort_key *key = &keys[(size_t)node->column * LOCATE_ROWS + i];
            bool is_high = key->head > node->bound.head;

            if (key->head == node->bound.head)
                is_high = sort_key_compare(key, &node->bound) >= 0;
            moved |= places[i] ^ node->next[is_high];
            places[i] = node->next[is_high];
        }
    }
    for (size_t i = 0; i < count; i++)
        places[i] = nodes[places[i]].cell;
}

void curve_locate(const struct curve *curve, const struct row_block *block, uint32_t *cells)
{
    const struct ranks *ranks = curve->ranks;
    CLEANUP(freep)
    struct sort_key *keys = xcalloc(ranks->column_count * LOCATE_ROWS, sizeof(*keys));
    size_t rows = row_block_rows(block);

    for (size_t first = 0; first < rows; first += LOCATE_ROWS) {
        size_t count = MIN(rows - first, LOCATE_ROWS);

        for (size_t k = 0; k < ranks->column_count; k++) {
            const struct ranked_column *column = &ranks->columns[k];

            for (size_t i = 0; i < count; i++)
                keys[k * LOCATE_ROWS + i] =
                    sort_key_of(&column->order, row_block_value(block, column->column, first + i));
        }
        descend(curve->nodes, keys, count, cells + first);
    }
}
