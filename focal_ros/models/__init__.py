"""The frozen image networks, and the two ways to run them: in 8 bits on a CPU, or in torch."""

import os

# Otherwise ONNX Runtime reports to its maker, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
