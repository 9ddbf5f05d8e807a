# /aisle/heartbeat: each process of a graph sends this several times a second, also while a node is thinking.

Meta meta
string process      # Its name in the graph.
string instance     # Random for each start, which reveals two graphs in one namespace.
string graph_hash
bool ready          # Its nodes are built and its topics are connected.
string status       # What it is doing or waiting for, for people.
