"""The dependency graph of a trace: its facts, what each step derives from them, and its faults."""
