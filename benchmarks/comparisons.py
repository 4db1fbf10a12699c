"""`aerotune compare` on two real data sets, at 8 trials and 3 seeds, as the method pages' tables."""

from benchmarks.common import aerotune, real_data, sweep_file, workspace
from benchmarks.scores import FAULT_ORDERS
from benchmarks.tables import print_table


def print_comparison(result):
    recalls = [name for name in result["rows"][0]["mean"] if name.startswith("recall_")]
    columns = {"methods": ["balanced_accuracy", "accuracy", "precision", *recalls, "f1", "auc", "training_seconds"]}
    columns["ablations"] = [
        "balanced_accuracy",
        "window_balanced_accuracy" if result["method"] == "rwi-lstm" else "f1",
        "auc",
    ]
    for title, names in columns.items():
        rows = [
            [
                row["label"] if title == "methods" else f"{row['study']}: {row['label']}",
                *(f"{row['mean'][name]:.3f} ± {row['deviation'][name]:.3f}" for name in names),
            ]
            for row in result["rows"]
            if (row["study"] == "methods") == (title == "methods")
        ]
        print_table([title, *(name.replace("_", " ") for name in names)], rows)
    for title, (header, *rows) in result["tables"].items():
        if title.startswith("Retention"):
            print_table([f"{title}: {header[0]}", *header[1:]], rows)


def main(folder):
    if cwru := real_data("cwru"):
        data = {"path": cwru / "manifest.csv", "group": "fault_size", "fault_orders": FAULT_ORDERS}
        file = sweep_file(
            folder, "cwru", method="rwi-lstm", data=data, split={"test": [21]}, params={"features": "envelope"}
        )
        print_comparison(aerotune(folder, "compare", file, "--trials", 8))
    if forda := real_data("forda"):
        file = sweep_file(folder, "forda", method="bilstm", data={"path": forda / "forda.npz"})
        print_comparison(aerotune(folder, "compare", file, "--trials", 8))


if __name__ == "__main__":
    with workspace() as scratch:
        main(scratch)
