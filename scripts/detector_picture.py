"""Draw docs/detector.png from a project with the staged detector: python scripts/detector_picture.py DIR"""

import sys
from pathlib import Path

import numpy as np

from arcforge.pipeline.stages import trained_model
from arcforge.project import Project
from arcforge.reports.plots import new_figure, set_title
from arcforge.simulation.examples import simulate_load
from arcforge.training.int8 import Int8Model
from arcforge.training.thresholds import leads
from arcforge_codegen.host import HostFrontEnd

PICTURE = Path(__file__).parents[1] / "docs" / "detector.png"
ARC_S, END_S = 0.3, 0.5


def draw(project: Project) -> None:
    stored, chain = trained_model(project), project.recipe.chain  # type: ignore[attr-defined]
    model, front_end = Int8Model(stored.detector, stored.tflite), stored.detector.front_end
    counts, window_s = simulate_load(chain, "heater", 5, END_S, ARC_S, 3), chain.window_frames / chain.rate_hz
    verdicts, traces = model.host.run(counts), HostFrontEnd(front_end).features_and_traces(counts)[1]
    figure, (current, trace, scores) = new_figure(3, 1.6, sharex=True)

    set_title(current, f"A simulated 5 A heater, with a series arc from {ARC_S} s")
    amperes = counts * chain.adc.units_per_count[0]
    current.plot(np.arange(len(counts)) / chain.rate_hz, amperes, linewidth=0.7)
    first = round((ARC_S + 2 * window_s) * chain.rate_hz)
    restrike = first + np.abs(np.diff(amperes[first:][: 2 * chain.window_frames])).argmax()
    note = "the current rests at zero until the gap restrikes"
    current.annotate(note, (restrike / chain.rate_hz, 0), (ARC_S + 0.04, 9), arrowprops={"arrowstyle": "->"})
    current.set(ylabel="amperes", ylim=(-9, 12), xlim=(ARC_S - 0.1, END_S))

    set_title(
        trace,
        "One value of the trace, the distortion's step: red at the restrike, and blue before it",
    )
    steps = traces[..., front_end.trace_values.index("distortion_step")].T
    extent = (0, len(traces) * window_s, 0, len(steps))
    trace.imshow(
        steps,
        "RdBu_r",
        vmin=-70,
        vmax=70,
        aspect="auto",
        origin="lower",
        extent=extent,
        interpolation="nearest",
    )
    trace.set(ylabel="place")

    set_title(scores, "The network's two scores, as logits")
    ends_s = (np.arange(len(traces)) + 1) * window_s
    scores.step(ends_s, leads(verdicts.scores) * model.output_scale, where="post", label=["arc", "trip"])
    scores.axhline(stored.detector.grades[-1].margin * model.output_scale, color="gray", label="threshold")
    scores.axvline(ends_s[verdicts.tripped.argmax()], color="red", label="it trips")
    scores.legend(loc="lower right", ncols=4, frameon=False)
    scores.set(xlabel="seconds")
    figure.savefig(PICTURE, dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    draw(Project.open(sys.argv[1]))
