"""A reproduction as one self-contained HTML page."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from arcforge.reports.plots import data_uri, new_figure, set_title
from arcforge.reproduction.results import Reproduction, level_name


def _examples_plot(result: Reproduction) -> str:
    figure, axes = new_figure(len(result.examples), 1.1, sharex=True)
    for plot, (name, amps) in zip(axes, result.examples.items(), strict=True):
        plot.plot(1000 * np.arange(len(amps)) / result.rate_hz, amps, linewidth=0.8)
        plot.set_ylabel("A")
        set_title(plot, name)
    axes[-1].set_xlabel("milliseconds")
    return data_uri(figure)


def _curves_plot(result: Reproduction) -> str:
    figure, (plot,) = new_figure(1, 3.6)
    for name, method in result.methods.items():
        if curve := method.trials[0].curve:
            plot.semilogx(*np.transpose(curve), label=name)
    plot.set(xlabel="training steps", ylabel="validation accuracy")
    plot.legend(frameon=False, fontsize=9)
    return data_uri(figure)


def render_page(result: Reproduction) -> str:
    loader = PackageLoader("arcforge.reproduction", "")
    environment = Environment(loader=loader, undefined=StrictUndefined, autoescape=True)
    environment.filters.update(points=lambda share: f"{100 * share:.2f}", level=level_name)
    confusions = {
        name: np.sum([trial.confusions[0] for trial in result.methods[name].trials], axis=0).tolist()
        for name in ("published", "tuned")
    }
    return environment.get_template("page.html.j2").render(
        result=result, confusions=confusions, examples=_examples_plot(result), curves=_curves_plot(result)
    )
