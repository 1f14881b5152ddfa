"""Front ends: each is one module that describes it and one template folder that holds its C."""

from collections.abc import Callable

from arcforge_codegen.description import FrontEnd
from arcforge_codegen.front_ends.ceemdan import CeemdanFrontEnd
from arcforge_codegen.front_ends.event import EventFrontEnd
from arcforge_codegen.front_ends.half_cycle import HalfCycleFrontEnd
from arcforge_codegen.front_ends.phase import PhaseFrontEnd
from arcforge_codegen.front_ends.record import RecordFrontEnd
from arcforge_codegen.front_ends.traces import TracesFrontEnd

FRONT_ENDS: dict[str, Callable[..., FrontEnd]] = {
    "half-cycle": HalfCycleFrontEnd,
    "phase": PhaseFrontEnd,
    "record": RecordFrontEnd,
    "event": EventFrontEnd,
    "ceemdan": CeemdanFrontEnd,
    "traces": TracesFrontEnd,
}
"""Dataclasses, by the name that a stored model gives its front end."""
