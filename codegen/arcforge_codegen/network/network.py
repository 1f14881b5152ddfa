"""A network that has been read and checked, and its C sources."""

import re

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network import interpreter
from arcforge_codegen.network.flatbuffer import DAMAGE, Graph, read_graph
from arcforge_codegen.network.fusion import fuse
from arcforge_codegen.network.layers import Node, multiply_accumulates
from arcforge_codegen.network.operators import read_nodes
from arcforge_codegen.network.schedule import plan
from arcforge_codegen.rendering import Sources, render, render_folder

# Every network shares the headers of arithmetic.
_OWN_NAME = re.compile(r"\barcforge(?=_model|_network(?!_math|_dsp|_thumb))", re.IGNORECASE)


class Network:
    """Made by `read_network`. A stored value q stands for `scale * (q - zero_point)`."""

    def __init__(self, model: bytes, graph: Graph, nodes: list[Node]) -> None:
        self.model = model
        self.layers = [node.layer for node in nodes]
        self.inputs = graph.input.size
        self.outputs = graph.output.size
        self.input_shape = graph.input.shape
        self.input_scale = graph.input.scale
        self.input_zero_point = graph.input.zero_point
        self.output_scale = graph.output.scale
        self.output_zero_point = graph.output.zero_point
        self.operators = sorted({operator.name for operator in graph.operators})
        self.arena_bytes = interpreter.arena_bytes(graph)
        self._steps = fuse(nodes)
        self._schedule = plan(self._steps, self.inputs)

    @property
    def multiply_accumulates(self) -> int:
        return sum(map(multiply_accumulates, self.layers))

    @property
    def step_names(self) -> list[str]:
        """One for each ARCFORGE_PROFILE_MARK() of an inference: the layers that ran since the last."""
        return [stage.name for stage in self._schedule.stages]

    @property
    def scratch_bytes(self) -> int:
        """The size of `arcforge_network_scratch_t`."""
        return 2 * self._schedule.scratch_levels

    def sources(self, prefix: str = "arcforge") -> Sources:
        """Networks link into one program if each has its own `prefix` for its files and names."""

        def renamed(text: str) -> str:
            return _OWN_NAME.sub(lambda old: prefix.upper() if old[0].isupper() else prefix, text)

        sources = render_folder(
            "network/library",
            network=self,
            steps=self._steps,
            schedule=self._schedule,
            resolver_methods=[interpreter.resolver_method(name) for name in self.operators],
        )
        return {renamed(path): renamed(text) for path, text in sources.items()}

    def library(self) -> Sources:
        """`sources`, with the files that make them a library of their own for CMake and PlatformIO."""
        sources = self.sources()
        cmake = render(
            "detector/CMakeLists.txt.j2", c_files=[path for path in sources if path.endswith(".c")]
        )
        return sources | render_folder("network/alone") | {"CMakeLists.txt": cmake}


def read_network(model: bytes) -> Network:
    """Reads an int8 `.tflite`. Raises CodegenError, naming the cause, for one that cannot become C."""
    try:
        graph = read_graph(model)
        return Network(model, graph, read_nodes(graph))
    except CodegenError:
        raise
    except DAMAGE as error:
        raise CodegenError(f"the .tflite file is corrupt: {error}") from error
