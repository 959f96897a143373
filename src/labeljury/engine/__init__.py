"""The EM loop, and the executors that map its passes over shards."""
