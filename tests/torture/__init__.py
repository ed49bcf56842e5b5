"""Real daemons under every workload and fault at once, checked against the six promises.

docs/torture.md is the manual. round.py shows how the parts fit.
"""
