"""A Jupyter tuning assistant for Spark on YARN."""
