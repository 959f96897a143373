"""From a table of features to the arrays that feature models read, and their search."""
