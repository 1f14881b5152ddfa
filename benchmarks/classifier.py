"""Cross-validate the classifier of whole records on a manifest under several seeds, and print the spread.

Each seed gives other folds, variations and starting weights.

    python benchmarks/classifier.py MANIFEST [--seeds 10] [--features course] [--channels In]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from arcforge.project import SETTINGS_FILE, Project
from arcforge.recordings import read_manifests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--features", default="auto")
    parser.add_argument("--channels", nargs="+")
    arguments = parser.parse_args()

    lines = [
        'recipe = "incipient-cable"\nsimulation.network = "published"',
        f"data.manifests = [{json.dumps(str(arguments.manifest.resolve()))}]",
        f"training.features = {json.dumps(arguments.features)}",
        f"record.channels = {json.dumps(arguments.channels)}" if arguments.channels else "",
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SETTINGS_FILE).write_text("\n".join(lines))
        project = Project.open(folder)
    entries = read_manifests(arguments.manifest)

    rows = []
    for seed in range(arguments.seeds):
        settings = project.settings.model_copy(update={"seed": seed})
        evaluation = Project(project.root, settings).recipe.train(entries, workers=1).evaluation
        (score,) = evaluation.scores
        totals = {"accuracy": score.accuracy, "balanced": score.balanced_accuracy}
        rows.append(totals | {"float accuracy": score.float_accuracy} | score.recalls)
        print(
            f"seed {seed}: {score.accuracy:.3f}, {score.balanced_accuracy:.3f}. {evaluation.remarks[0]}",
            flush=True,
        )
    for name in rows[0]:
        values = np.array([row[name] for row in rows])
        print(f"{name:30} mean {values.mean():.3f}, from {values.min():.3f} to {values.max():.3f}")


if __name__ == "__main__":
    main()
