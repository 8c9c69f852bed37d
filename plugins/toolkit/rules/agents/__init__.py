"""The rules for agents: where each value comes from, and what follows a failed call."""
