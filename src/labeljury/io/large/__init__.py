"""Reading votes that are too many for memory into parts, on disk or on a cluster."""
