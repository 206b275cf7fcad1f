"""Vectors for passages and queries. Only `encoder` imports the heavy libraries."""

import os

# ONNX Runtime makes a device id and starts its uploader on import, before it can be told not to.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
