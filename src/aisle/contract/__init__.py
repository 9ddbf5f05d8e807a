"""The topic contract: message types, the topic table, the wire encoding and the conformance audit."""
