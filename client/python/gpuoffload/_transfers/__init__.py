"""Moves data between ordinary memory, pinned memory and a device."""
