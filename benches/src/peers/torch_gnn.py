"""Times the packages for graph learning. Each line of input is a request in JSON."""

import json
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy
import torch

Arrays = dict[str, torch.Tensor]
Facts = dict[str, Any]
Ways = dict[str, Callable[[], torch.Tensor]]


def scatter(given: Arrays, facts: Facts) -> Ways:
    import torch_scatter

    narrow, groups = given["index"], facts["groups"]
    index, x = narrow.long(), given["x"].view(len(narrow), -1).squeeze(1)
    stretched = index if x.dim() == 1 else index.unsqueeze(1).expand_as(x)

    def zeros() -> torch.Tensor:
        return torch.zeros((groups, *x.shape[1:]))

    ways: dict[str, Ways] = {
        "sum": {
            "torch_scatter": lambda: torch_scatter.scatter_sum(
                x, index, 0, dim_size=groups
            ),
            "index_add_": lambda: zeros().index_add_(0, narrow, x),
            "scatter_reduce_": lambda: zeros().scatter_reduce_(0, stretched, x, "sum"),
        },
        "max": {
            "torch_scatter": lambda: torch_scatter.scatter_max(
                x, index, 0, dim_size=groups
            )[0],
            "index_reduce_": lambda: zeros().index_reduce_(
                0, narrow, x, "amax", include_self=False
            ),
            "scatter_reduce_": lambda: zeros().scatter_reduce_(
                0, stretched, x, "amax", include_self=False
            ),
        },
        "softmax": {
            "torch_scatter": lambda: torch_scatter.scatter_softmax(
                x, index, 0, dim_size=groups
            )
        },
    }
    if x.dim() == 1:
        ways["sum"]["bincount"] = lambda: torch.bincount(narrow, x, groups)
    return ways[facts["reduction"]]


def segments(given: Arrays, facts: Facts) -> Ways:
    import torch_scatter

    x, offsets = given["x"].view(-1, facts["width"]), given["offsets"].long()
    return {"torch_scatter": lambda: torch_scatter.segment_sum_csr(x, offsets)}


def spline(given: Arrays, facts: Facts) -> Ways:
    from torch_spline_conv import spline_conv

    width, sizes = facts["channels"], torch.tensor(facts["sizes"])
    operands = (
        given["x"].view(-1, width),
        torch.stack([given["receivers"], given["senders"]]).long(),
        given["pseudo"].view(-1, len(sizes)),
        given["weights"].view(-1, width, width),
        sizes,
        torch.ones(len(sizes), dtype=torch.uint8),
    )
    root, bias = given["root"].view(width, width), given["bias"]
    return {"torch_spline_conv": lambda: spline_conv(*operands, 1, True, root, bias)}


def sample(given: Arrays, facts: Facts) -> Ways:
    from dgl import graphbolt

    graph = graphbolt.fused_csc_sampling_graph(given["offsets"], given["sources"])
    fanouts = [torch.LongTensor([fanout]) for fanout in facts["fanouts"]]

    def hops() -> torch.Tensor:
        nodes, sizes = given["batch"], []
        for fanout in fanouts:
            edges = graph.sample_neighbors(nodes, fanout).sampled_csc
            nodes, edges = graphbolt.unique_and_compact_csc_formats(edges, nodes)
            sizes += [len(edges.indices), len(nodes)]
        return torch.tensor(sizes)

    return {"GraphBolt": hops}


CASES = {
    "scatter": (scatter, "torch_scatter"),
    "segments": (segments, "torch_scatter"),
    "spline": (spline, "torch_spline_conv"),
    "sample": (sample, "dgl"),
}


def load(folder: Path) -> Arrays:
    # Cloning puts each in memory from PyTorch's own allocator.
    return {
        file.stem: torch.from_numpy(numpy.fromfile(file, file.suffix[1:])).clone()
        for file in folder.glob("*.*")
    }


def repeat_for(seconds: float, way: Callable[[], torch.Tensor]) -> float:
    start, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - start < seconds:
        way()
        calls += 1
    return (time.perf_counter() - start) / calls


def serve() -> None:
    ways: Ways = {}
    for line in sys.stdin:
        request = json.loads(line)
        reply: Any = None
        if "prepare" in request:
            case, package = CASES[request["prepare"]]
            ways = case(load(Path(request["folder"])), request["facts"])
            versions = f"{package} {version(package)} on PyTorch {torch.__version__}"
            reply = {"versions": versions, "names": list(ways)}
        elif "save" in request:
            ways[request["save"]]().float().numpy().tofile(request["path"])
        else:
            torch.set_num_threads(request["threads"])
            # The same warm-up and sample as krylith's.
            reply = repeat_for(0.025, ways[request["time"]])
            if reply < 1.0:
                reply = repeat_for(0.06, ways[request["time"]])
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        serve()
