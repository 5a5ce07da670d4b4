"""Export to ONNX, by running the library's own formulas on a tracer."""

from neurotab.formats.onnx.export import export_model, export_network

__all__ = ["export_model", "export_network"]
