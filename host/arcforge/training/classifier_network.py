"""A classifier's CNN over the rows of one record, and how it is fitted."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from arcforge.project.classifier_settings import ClassifierTraining

_BATCH = 128
_LEARNING_RATE = 5e-3


def fitted_network(
    inputs: NDArray[np.float32],
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
    classes: int,
    training: ClassifierTraining,
    seed: int,
) -> nn.Sequential:
    """Fit `(examples, rows, features)`, drawn in proportion to `weights`, for a fixed number of steps.

    The same filters read every row, since a disturbance runs the same course in currents and voltages.
    """
    # One thread gives the same bytes on any number of cores.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    _, rows, features = inputs.shape
    network = nn.Sequential(
        nn.Conv1d(features, training.filters, 1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(rows * training.filters, classes),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=training.steps)
    all_inputs, all_labels = torch.from_numpy(inputs).transpose(1, 2), torch.from_numpy(labels)
    chances = torch.from_numpy(weights)
    for _ in range(training.steps):
        batch = torch.multinomial(chances, _BATCH, replacement=True)
        noisy = all_inputs[batch] + training.feature_noise * torch.randn(_BATCH, features, rows)
        optimiser.zero_grad()
        functional.cross_entropy(network(noisy), all_labels[batch]).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def float_labels(network: nn.Sequential, inputs: NDArray[np.float32]) -> NDArray[np.int64]:
    with torch.no_grad():
        return network(torch.from_numpy(inputs).transpose(1, 2)).argmax(dim=1).numpy()
