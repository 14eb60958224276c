"""Datasets: the one table reader, a loader for each dataset, and the local store."""
