"""The files of a trained verifier."""

FORMAT = 2
CONFIG_FILE = "verifier.json"
WEIGHTS_FILE = "weights.safetensors"
