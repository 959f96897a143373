"""The version of the format, and how the manifest of each earlier version becomes the next's.

A migration works on JSON alone, and names records by their tags, so it never needs to change.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

Json = Any
VERSION = 2

_VOTES = ("Votes", "SoftVotes", "MultiVotes", "SequenceVotes", "Ballots")
_FLAGS = ("has_class_order", "is_ordinal", "is_in_levels")
_SCHEMA = ("kind_name", "worker_ids", "class_ids", "account", "frame_type", "options", *_FLAGS)


def _to_datasets(manifest: Json) -> Json:
    """Put the votes, gold and features, which version 1 kept apart, into one dataset."""
    nodes, roots = manifest["nodes"], manifest["roots"]
    problem = nodes[roots.pop("problem")["node"]]["fields"]

    def added(node: Json) -> Json:
        nodes.append(node)
        return {"node": len(nodes) - 1}

    def upgrade_votes(node: Json, old: Json) -> None:
        old |= {"kind_name": old.pop("kind"), "frame_type": old.pop("flavour")}
        dataset = {name: old.pop(name) for name in ("found_gold", "item_rows")}
        dataset |= {name: old[name] for name in _SCHEMA if name in old}
        label, seconds, units = old.pop("label"), old.pop("seconds"), old.pop("units")
        values = nodes[old.pop("per_vote")["node"]]["dict"]
        is_ranking = node["record"] == "Ballots"
        old |= {
            "values": added({"dict": [] if is_ranking else [["label", label], *values]}),
            "attributes": added({"dict": [["seconds", seconds]] if seconds else []}),
            "items" if is_ranking else "subtask_keys": units,
            "gold": problem["gold"],
            "features": problem["features"],
        }
        partition = added({"record": "RankingVotes" if is_ranking else "Partition", "fields": old})
        dataset["partitions"] = added({"store": [partition]})
        node.update(record="Dataset", fields=dataset)

    for node in list(nodes):
        tag, old = node.get("record"), node.get("fields")
        if tag in _VOTES:
            upgrade_votes(node, old)
        elif tag == "Problem":
            node.clear()
            node["tuple"] = []
        elif tag in ("Fitted", "FeatureFit"):
            del old["executor"], old["parts"]
            for name in ("per_task", "local"):
                old[name] = added({"store": [old[name]]})
        elif tag in ("Blend", "SoftFit"):
            del old["panel"], old["gold"], old["parts"]
            old["weights"] = added({"dict": list(map(list, Counter(old.pop("seats")).items()))})
    # Nothing refers to the executor any more.
    nodes[:] = [{"tuple": []} if "executor" in node else node for node in nodes]
    return manifest


MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _to_datasets}
