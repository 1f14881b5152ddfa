"""The C that turns a feeder monitor's scores into events."""

import numpy as np

from arcforge_codegen.description import Detector
from arcforge_codegen.network import Network
from arcforge_codegen.rendering import Sources, render_folder


def monitor_sources(detector: Detector, network: Network) -> Sources:
    # TFLite fixes the output of a softmax so.
    gives_probabilities = (network.output_scale, network.output_zero_point) == (1 / 256, -128)
    odds_q15 = np.rint(2**15 * np.exp(-network.output_scale * np.arange(256))).tolist()
    return render_folder(
        "monitor", detector=detector, network=network, odds_q15=[] if gives_probabilities else odds_q15
    )
