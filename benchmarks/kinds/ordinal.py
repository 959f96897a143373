"""The ordinal model beside the default, on classes that are ordered."""

import labeljury as lj
from benchmarks.accuracy import crowds
from benchmarks.common import accuracy, calibration_error, have_real_data, load, print_table


def report():
    cases = {"simulated": crowds.ordinal(0)}
    if have_real_data():
        cases |= {name: (load(name), load(name, "gold")) for name in ("web", "llmjudge")}
    rows = []
    for name, (votes, gold) in cases.items():
        results = {
            "auto": lj.fuse(votes),
            "auto, with --ordinal": lj.fuse(lj.read(votes, ordinal=True)),
            "ordinal": lj.fuse(votes, "ordinal"),
        }
        for model, result in results.items():
            both = result.labels.join(gold, "task").cast({"label": float, "label_right": float})
            miss = (both["label"] - both["label_right"]).abs().mean()
            rows.append(
                [
                    name,
                    model,
                    accuracy(result, gold),
                    f"{miss:.3f}",
                    calibration_error(result, gold),
                ]
            )
    print_table(
        "Ordered classes", ["votes", "model", "% right", "mean miss", "calibration error"], rows
    )
