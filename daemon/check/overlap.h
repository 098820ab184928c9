/*
 * What is written may overlap nothing. Views with the same strides are compared as boxes, so that
 * a copy between two faces of one field passes; others are compared by their ranges of bytes.
 */
#ifndef DAEMON_CHECK_OVERLAP_H
#define DAEMON_CHECK_OVERLAP_H

#include "daemon/check/view.h"

/* False only if each axis steps clear over all the faster ones. */
bool view_may_overlap_itself(const struct view *view);

bool views_may_overlap(const struct view *a, const struct view *b);

/* Whether they are the same elements in the same order. */
bool views_are_same(const struct view *a, const struct view *b);

#endif
