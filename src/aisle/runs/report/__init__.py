"""report.html, and the comparison of two runs. Only the oracle's verdicts count."""
