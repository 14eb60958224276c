"""SynIoMT2026, our re-implementation: synthetic traffic with the 45 columns of CICIoMT2024."""

from iomt.generator.synthesis import generate

__all__ = ["generate"]
