"""Ways to carry a graph's messages. Nodes know nothing of them."""
