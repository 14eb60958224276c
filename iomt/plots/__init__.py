"""One house style. Functions take tables and return figures."""
