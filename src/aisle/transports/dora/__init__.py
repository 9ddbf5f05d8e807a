"""dora: the contract as Arrow arrays and metadata, on an optional extra."""
