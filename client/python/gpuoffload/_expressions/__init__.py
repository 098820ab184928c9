"""Turns operators into lazy formulas, and keeps them true when their operands are written."""
