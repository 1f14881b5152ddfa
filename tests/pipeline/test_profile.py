"""What the default library costs, on both cores, and its budgets."""

import pytest

from arcforge import CheckFailed, pipeline
from arcforge_codegen.firmware.footprint import CORTEX_M0_PLUS, measure_sources
from arcforge_codegen.network import read_network
from network.models import named_tflite
from pipeline.test_commands import arcforge, with_settings


def test_the_default_library_by_layer_and_on_a_cortex_m0_plus(project_copy):
    costs = pipeline.profile(project_copy)
    # The network's stage also takes the verdict.
    assert (
        0 < costs.network_instructions - sum(layer.instructions for layer in costs.layer_instructions) < 600
    )
    portable = costs.cortex_m0plus
    assert portable.floating_point_routines == 0
    assert portable.flash_bytes <= 35 * 1024 and portable.ram_bytes <= 13 * 1024
    text = arcforge("profile", project_copy.root).stdout
    assert all(f"{n:,}" in text for n in (costs.layer_instructions[0].instructions, portable.flash_bytes))

    with pytest.raises(CheckFailed, match=r"budget\.window_instructions"):
        limit = costs.window_instructions - 1
        pipeline.build(with_settings(project_copy, f"[budget]\nwindow_instructions = {limit}\n"))


def test_a_floating_point_routine_would_be_noticed():
    sources = read_network(named_tflite("dense")).sources()
    start, mark, end = sources["src/arcforge_network.c"].rpartition("ARCFORGE_PROFILE_MARK();")
    sources["src/arcforge_network.c"] = f"{start}output[0] = (int8_t)(output[0] * 0.3f);{mark}{end}"
    assert measure_sources(sources, CORTEX_M0_PLUS).floating_point_routines >= 3
