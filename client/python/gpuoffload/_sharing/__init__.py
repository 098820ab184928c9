"""Names, their versions, and the handles that outlast a restart."""
