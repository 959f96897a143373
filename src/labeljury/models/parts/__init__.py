"""The truth parts and worker parts that models are made of."""
