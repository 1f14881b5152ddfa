"""Instructions, flash and RAM of real Cortex-M code, in an emulator. Instructions are not cycles."""

import re

import numpy as np
import pytest

from arcforge_codegen.firmware.chips import Processor, cores
from arcforge_codegen.firmware.footprint import measure_sources
from arcforge_codegen.firmware.network_cost import count_instructions
from arcforge_codegen.network import read_network
from network import helpers
from network.helpers import CORTEX_M0, CORTEX_M4, MARKED, CortexBuild
from network.keras_models import FIXTURES
from network.models import named_tflite
from network.random_images import image_graph
from network.random_tflite import random_chain

# Instructions, flash, and RAM with the stack, input and output: about 5% above what GCC 12.2 gives.
LIMITS = {
    "cable": (33_000, 7_750, 1_060),
    "long": (950_000, 9_400, 12 * 1024),
    "detector": (80_000, 14_600, 4_550),
    "separable": (179_000, 9_700, 6_950),
    "dense": (9_600, 12_200, 580),
}


@pytest.mark.parametrize("name", LIMITS)
def test_cost_on_a_cortex_m4(name, tmp_path):
    network = read_network(named_tflite(name))
    build = CortexBuild(network, tmp_path)
    cost = build.worst_cost()
    instructions, flash, ram = LIMITS[name]
    assert cost.instructions <= instructions
    assert build.flash_bytes <= flash
    assert build.ram_bytes(cost) <= ram
    assert build.writable_bytes == 0
    assert "arcforge_model" not in build.symbols


def test_qemu_and_the_call_graph_agree_with_another_emulator(tmp_path):
    network = read_network(named_tflite("cable"))
    counted, sizes = (
        count_instructions(network, network.sources(), Processor(cores()["cortex-m4"], 10**8)),
        measure_sources(network.sources(), "cortex-m4"),
    )
    inputs, build = helpers.random_inputs(network, 32), CortexBuild(network, tmp_path)
    worst = max(inputs, key=lambda values: build.cost(values).instructions)
    cost = build.cost(worst)
    # QEMU's figures include the calls and their arguments.
    assert 0 <= counted.instructions - cost.instructions <= 8
    assert sizes.flash_bytes == build.flash_bytes and 0 <= sizes.ram_bytes - build.ram_bytes(cost) <= 80
    by_mark = CortexBuild(network, tmp_path, CORTEX_M4 + MARKED).cost(worst).by_mark
    assert [layer.instructions for layer in counted.layers] == pytest.approx(by_mark, rel=0.01, abs=16)


@pytest.mark.parametrize("name", ["cable", "long"])
def test_one_profile_mark_follows_each_step(name, tmp_path):
    network = read_network(named_tflite(name))
    cost = CortexBuild(network, tmp_path, CORTEX_M4 + MARKED).cost(np.zeros(network.inputs, np.int8))
    assert len(cost.by_mark) == len(network.step_names)
    assert cost.instructions - sum(cost.by_mark) < 10
    assert " + ".join(network.step_names) == " + ".join(layer.name for layer in network.layers)


@pytest.mark.parametrize(("name", "instructions"), [("cable", 119_000), ("detector", 245_000)])
def test_a_cortex_m0_links_no_floating_point_or_heap(name, instructions, tmp_path):
    build = CortexBuild(read_network(named_tflite(name)), tmp_path, CORTEX_M0)
    assert build.worst_cost().instructions <= instructions
    assert "arcforge_network_run" in build.symbols
    assert not [s for s in build.symbols if re.search(r"__aeabi_([fd]|u?[il]2[fd])|[sd]f[23]$|alloc|sbrk", s)]


@pytest.mark.parametrize(
    "path", ["-DARCFORGE_PORTABLE", "-D__thumb__", "-D__thumb__ -D__ARM_FEATURE_DSP -D__thumb2__"]
)
def test_cppcheck_finds_nothing(path, tmp_path):
    models = [named_tflite("cable"), (FIXTURES / "causal.tflite").read_bytes(), random_chain(1)]
    models.append(image_graph(["residual", "average_pool", "add"], 0, (9, 7, 2)))
    for number, model in enumerate(models):
        sources = helpers.write_sources(read_network(model), tmp_path / str(number))
        checks = ["--enable=warning,style,performance,portability", "--std=c99", "--error-exitcode=1"]
        helpers.run_tool(
            "cppcheck", "--quiet", "--inline-suppr", *checks, "-D__GNUC__", *path.split(), *sources
        )


def test_the_model_header_works_in_cpp(tmp_path):
    """A stand-in resolver with TFLite-Micro's method names: its headers are not in its wheel."""
    network = read_network((FIXTURES / "separable.tflite").read_bytes())
    methods = ["Conv2D", "DepthwiseConv2D", "FullyConnected", "Mean", "Pad", "Reshape"]
    members = " ".join(f"void Add{name}() {{}}" for name in methods)
    (tmp_path / "main.cc").write_text(
        '#include "arcforge_model.h"\n#include "arcforge_network.h"\n'
        f"struct {{ {members} }} resolver;\n"
        f"static_assert(sizeof(arcforge_network_scratch_t) == {network.scratch_bytes});\n"
        f"static_assert(ARCFORGE_MODEL_OUTPUT_SCALE == {network.output_scale.hex()});\n"
        f"static_assert(ARCFORGE_MODEL_OPERATOR_COUNT == {len(methods)});\n"
        "void add() { ARCFORGE_MODEL_ADD_OPERATORS(resolver); }\n"
    )
    include = helpers.write_sources(network, tmp_path)[0]
    helpers.run_tool("arm-none-eabi-g++", "-std=c++17", "-fsyntax-only", include, tmp_path / "main.cc")
