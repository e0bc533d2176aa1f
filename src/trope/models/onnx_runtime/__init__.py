"""The default detector's encoders on ONNX Runtime, which starts much faster than torch.

The graphs hold no weights. Those are inputs, memory-mapped from the hub's safetensors files, so
nothing is converted or cached, and processes share one copy.
"""
