"""Arrays of dates and durations."""
