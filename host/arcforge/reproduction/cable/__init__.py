"""The paper that classifies incipient cable faults with VMD and a CNN."""

from functools import partial

from arcforge.reproduction.cable import paper
from arcforge.reproduction.cable.data import Windows
from arcforge.reproduction.cable.methods import FULL, METHODS, QUICK, VERSION
from arcforge.reproduction.results import Job, Method, Reproduction
from arcforge.simulation.feeder import CLASSES, NOISE_LEVELS_DB, RATE_HZ
from arcforge_codegen.compilers import host_compiler


def experiment(job: Job) -> Reproduction:
    # A missing tool should show before the minutes of training.
    host_compiler()
    size = QUICK if job.quick else FULL
    windows = Windows(size.recordings, job)
    origin = repr((VERSION, size, windows.origin))
    methods = {
        name: Method(
            name,
            description,
            job.trials(name, origin, partial(train, windows, size)),
            paper.ACCURACIES.get(name, {}),
        )
        for name, (description, train) in METHODS.items()
    }
    examples = dict(zip(CLASSES, windows.counts[: len(CLASSES)] * windows.adc.units_per_count, strict=True))
    return Reproduction(
        job,
        paper.TITLE,
        windows.description,
        CLASSES,
        NOISE_LEVELS_DB,
        methods,
        paper.claims(methods),
        examples,
        RATE_HZ,
    )
