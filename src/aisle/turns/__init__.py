"""Nodes, graphs and their scheduling. Running a graph does no I/O here: a transport brings that."""
