"""Reading votes that are too many for memory into partitions, on disk or on a cluster."""
