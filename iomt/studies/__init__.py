"""What is particular to each study: its rows, protocol, grids and claims. No engine is here."""
