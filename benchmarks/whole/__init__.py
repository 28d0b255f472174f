"""The parts of benchmarks/agent.py. `rig` is what they share."""
