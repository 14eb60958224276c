"""Protocols, the experiment grid and its cache, metrics, statistics, audit and claims."""
