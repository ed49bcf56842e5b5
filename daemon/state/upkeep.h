/* What the scheduler keeps: holds, pins, and its record of each table. As state.h. */
#pragma once

#include "daemon/state/state.h"

enum restraint_kind {
    RESTRAINT_HOLD,
    RESTRAINT_PIN,
};

/* A hold or a pin. Its kind, location and name identify it. */
struct restraint {
    enum restraint_kind kind;
    const char *location;
    const char *name;
    const char *principal;
    const char *reason; /* "" if none was given */
    int64_t expires_ms; /* 0 for never */
    int64_t version;    /* of a pin */
};

typedef void restraint_visitor(void *context, const struct restraint *restraint);

int state_load_restraints(struct state *state, restraint_visitor *visit, void *context,
                          struct error *err);
/* Removes it unless it has been renewed. Its record tells the expiry, and so stays as it is. */
int state_expire_restraint(struct state *state, const struct restraint *restraint,
                           struct error *err);

typedef void upkeep_visitor(void *context, const char *location, const char *record);

int state_load_upkeep(struct state *state, upkeep_visitor *visit, void *context, struct error *err);
/* Does not block: a record that a crash loses costs only some work done twice. NULL removes it. */
void state_note_upkeep(struct state *state, const char *location, const char *record);
