"""A real-time motor-imagery brain-computer interface."""

__version__ = "0.1.0"
