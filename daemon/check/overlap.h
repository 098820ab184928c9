/*
 * Tells whether views overlap, because what a job writes may overlap nothing else that it touches.
 * Views with the same strides are compared element by element, so that a copy between two faces of
 * one grid passes. Others are compared by their ranges of bytes.
 */
#ifndef DAEMON_CHECK_OVERLAP_H
#define DAEMON_CHECK_OVERLAP_H

#include "daemon/check/view.h"

/* Returns false only if each axis steps over everything that the faster axes cover. */
bool view_may_overlap_itself(const struct view *view);

bool views_may_overlap(const struct view *a, const struct view *b);

/* Tells whether they are the same elements in the same order. */
bool views_are_same(const struct view *a, const struct view *b);

#endif
