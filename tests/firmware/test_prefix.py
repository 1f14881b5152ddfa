"""Two libraries in one program."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from arcforge import InputError, pipeline
from arcforge.project import Project
from arcforge_codegen.compilers import unpack
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import generate_library
from arcforge_codegen.network import read_network
from arcforge_codegen.prefix import with_prefix
from firmware.detectors import arc_library, load_then_arc
from network.helpers import run_tool
from network.keras_models import FIXTURES
from pipeline.test_commands import with_settings
from staged.test_stages import DEFAULT, untrained

MAIN = """
#include <stdio.h>
#include "arcforge.h"
#include "second_arc.h"
#include "net_network.h"

#define FEED(name, NAME) \\
    name##_push(&name, &sample, 1); \\
    if (name##_window_ready(&name)) { \\
        name##_extract(&name); \\
        fwrite(name##_classify(&name)->scores, 1, NAME##_CLASSES, stdout); \\
    }

int main(int argc, char **argv)
{
    static arcforge_t arcforge;
    static second_arc_t second_arc;
    static net_network_scratch_t scratch;
    static int8_t input[NET_NETWORK_INPUTS], output[NET_NETWORK_OUTPUTS];
    static const char *const classes[] = SECOND_ARC_CLASS_NAMES;
    if (argc > 1) {
        return fputs(classes[1], stdout) < 0;
    }
    arcforge_init(&arcforge);
    second_arc_init(&second_arc);
    for (int16_t sample; fread(&sample, sizeof sample, 1, stdin) == 1;) {
        FEED(arcforge, ARCFORGE)
        FEED(second_arc, SECOND_ARC)
        net_network_run(input, output, &scratch);
    }
    return 0;
}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.13)
project(app C)
add_subdirectory(arcforge)
add_subdirectory(second_arc)
add_subdirectory(net)
add_executable(app main.c)
target_link_libraries(app PRIVATE arcforge second_arc net)
"""


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_two_detectors_and_a_network_link_through_cmake_and_keep_their_bits(tmp_path):
    _, detector, last = untrained(DEFAULT)
    name = 'arcforge_"arcforge.h"'
    first, second = arc_library(), generate_library(replace(detector, classes=("no", name, "trip")), last)
    network = read_network((FIXTURES / "pools.tflite").read_bytes())
    for prefix, sources in {
        "arcforge": first.sources,
        "second_arc": second.sources,
        "net": network.library(),
    }.items():
        renamed = with_prefix(sources, prefix)
        unpack(renamed, tmp_path / prefix)
        assert json.loads(renamed["library.json"])["name"] == prefix
        assert all(re.match(f"(src|include)/{prefix}[_.]", path) for path in renamed if "/" in path)
    unpack({"main.c": MAIN, "CMakeLists.txt": CMAKE}, tmp_path)
    run_tool("cmake", "-S", tmp_path, "-B", tmp_path / "out")
    run_tool("cmake", "--build", tmp_path / "out")

    # A symbol in two archives would link, and be the wrong one for one of them.
    for prefix in ("arcforge", "second_arc", "net"):
        archive = tmp_path / "out" / prefix / f"lib{prefix}.a"
        symbols = re.findall(rb"(?m)^\w+ \w (\S+)", run_tool("nm", "-g", "--defined-only", archive))
        assert symbols and all(symbol.startswith(f"{prefix}_".encode()) for symbol in symbols)
    counts = load_then_arc()
    expected = np.hstack([HostDetector(library).run(counts).scores for library in (first, second)])
    assert run_tool(tmp_path / "out/app", feed=counts.tobytes()) == expected.tobytes()
    assert run_tool(tmp_path / "out/app", "name").decode() == name


def test_the_copy_follows_the_setting_and_the_edits_without_training(project_copy):
    model = (project_copy.build / "model/model.json").stat().st_mtime_ns
    project = with_settings(project_copy, '[library]\nprefix = "afdd"\n')
    original = project.build / "firmware/lib/arcforge/src/arcforge.c"
    pipeline.generate(project)
    original.write_text(original.read_text() + "int arcforge_mine;\n")
    copy = pipeline.generate(project) / "src/afdd.c"
    assert copy.read_text().endswith("int afdd_mine;\n")

    copy.write_text("mine")
    with pytest.raises(InputError, match=r"edits to afdd/src/afdd\.c; make them in .*lib/arcforge"):
        pipeline.generate(project)
    assert copy.read_text() == "mine"
    copy.unlink()
    settings = project.root / "arcforge.toml"
    settings.write_text(settings.read_text().replace("afdd", "arcforge"))
    assert pipeline.generate(Project.open(project.root)) == original.parents[1]
    assert not list(project.build.glob("library/**/*.[ch]"))
    assert (project.build / "model/model.json").stat().st_mtime_ns == model


@pytest.mark.parametrize(
    "prefix", ["", "Cable", "2nd", "a-b", "../x", "_a", "é", "time", "int8", "test", "arcforge_shapes"]
)
def test_a_prefix_that_would_not_build_is_refused(prefix, tmp_path):
    (tmp_path / "arcforge.toml").write_text(f'[library]\nprefix = "{prefix}"\n', encoding="utf-8")
    with pytest.raises(InputError, match=r"library\.prefix: .*(C name|clash)"):
        Project.open(tmp_path)
