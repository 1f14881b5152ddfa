"""Networks over one record of a feeder: the cable paper's, and three of ours."""

from torch import nn


def published_network(length: int, channels: int, classes: int) -> nn.Sequential:
    """The paper's Table 1, less the softmax, which changes no verdict."""
    return nn.Sequential(
        nn.Conv1d(channels, 18, 3),
        nn.Sigmoid(),
        nn.AvgPool1d(2),
        nn.Conv1d(18, 14, 6),
        nn.Sigmoid(),
        nn.AvgPool1d(5),
        nn.Flatten(),
        nn.Linear(14 * (((length - 2) // 2 - 5) // 5), classes),
    )


def tuned_network(length: int, channels: int, classes: int) -> nn.Sequential:
    """Strided convolutions, until a position sees over two cycles, and then a dense layer."""
    layers: list[nn.Module] = []
    for filters, kernel in ((16, 7), (24, 5), (32, 5), (32, 7)):
        layers += [nn.Conv1d(channels, filters, kernel, 2, bias=False), nn.BatchNorm1d(filters), nn.ReLU()]
        length, channels = (length - kernel) // 2 + 1, filters
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(length * channels, classes))


def rows_network(length: int, channels: int, classes: int, filters: int) -> nn.Sequential:
    """The same filters read every row, since a disturbance runs the same course in currents and voltages."""
    return nn.Sequential(
        nn.Conv1d(channels, filters, 1), nn.ReLU(), nn.Flatten(), nn.Linear(length * filters, classes)
    )


def event_network(columns: int, classes: int, filters: int) -> nn.Sequential:
    """Over a monitor's 28 half-cycles. It narrows them to five, each of which sees six cycles."""

    def stage(inputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
        return [nn.Conv1d(inputs, filters, kernel, stride, bias=False), nn.BatchNorm1d(filters), nn.ReLU()]

    return nn.Sequential(
        *stage(columns, 2),
        *stage(filters, 2),
        nn.MaxPool1d(2),
        *stage(filters, 3),
        *stage(filters, 3, 2),
        nn.Flatten(),
        nn.Linear(5 * filters, filters),
        nn.ReLU(),
        nn.Linear(filters, classes),
    )
