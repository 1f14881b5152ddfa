"""The PlatformIO project around a detector library, and its images."""

from arcforge_codegen.firmware.board import Board, Hardware

__all__ = ["Board", "Hardware"]
