"""The stages of a project, as functions. Each first brings the stages before it up to date."""

from arcforge.pipeline.checks import Profile, detect, hil, profile, verify
from arcforge.pipeline.stages import build, generate, simulate, train, trained_model
from arcforge.pipeline.summary import Summary, report, run

__all__ = [
    "Profile",
    "Summary",
    "build",
    "detect",
    "generate",
    "hil",
    "profile",
    "report",
    "run",
    "simulate",
    "train",
    "trained_model",
    "verify",
]
