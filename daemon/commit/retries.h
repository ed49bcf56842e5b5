/* How a round tells a retry from a new request, and gives it its first answer again. */
#pragma once

#include "daemon/commit/round.h"

struct receipt receipt_for(const struct submission *submission);

/* Gives a verdict to each submission that its receipt settles. */
int answer_retries(struct round *round, struct error *err);

/* A token is new only if no version up to the head has it. Returns 1 if the submissions must stay
 * open, for a later round to look their tokens up again. */
int rule_out_retries(struct round *round, struct error *err);
/* The same, at the store's head. */
int rule_out_retries_afresh(struct round *round, struct error *err);
