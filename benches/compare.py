#!/usr/bin/env python3
"""Times clumpsim beside its peers, checks that both found the same mean supremum, and prints Markdown tables.

    compare.py headline   the three workloads, and the continuum search
    compare.py sizes      the same against Numba, from 100 to a million samples and 64 to 4096 points an axis
    compare.py data       loss matrices and tables, against NumPy
    compare.py gpu        every kernel against the CPU, then workloads and loss matrices against JAX on the card

It needs a built binary and the packages in benches/requirements.txt, and no network.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import data_peers
import peers

HERE = Path(__file__).resolve().parent
MODELS = {
    "perceptron": "levels = [1.5, 2.0]\n[model.perceptron]\ndim = 2",
    "orthant": "levels = [1.5, 2.0]\n[model.orthant]\ndim = 2",
    "unit": "levels = [3.0, 4.0]\n[model.unit]\nteacher = [1.0, 0.5]\nnoise = 0.3",
}


@dataclass
class Timing:
    rate: float
    mean_sup: float
    trials: int
    deviation: float = 0.0

    @staticmethod
    def of_peer(measured: dict[str, float]) -> "Timing":
        return Timing(measured["trials_per_second"], measured["mean_sup"], int(measured["trials"]))


@dataclass
class Bench:
    binary: Path
    seconds: float
    scratch: Path
    disagreements: int = 0

    def ours(self, config: str, *options: str) -> Timing:
        """Runs ever more trials, until they take about the time allowed."""
        trials = 4
        while True:
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            (folder / "bench.toml").write_text(f'trials = {trials}\nsampler = "plain"\n{config}')
            command = [str(self.binary), "run", str(folder / "bench.toml"), "--json", "--out", str(folder), *options]
            case = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["cases"][0]
            if case["seconds"] > self.seconds / 2:
                deviation = case["mean_sup_std_error"] * math.sqrt(trials)
                return Timing(trials / case["seconds"], case["mean_sup"], trials, deviation)
            trials = 2 * math.ceil(trials * min(self.seconds / case["seconds"], 100) / 2)

    def on_grid(self, workload: str, n: int, side: int, *options: str) -> Timing:
        return self.ours(f'samples = {n}\nsupremum = "grid"\ngrid = {side}\n{MODELS[workload]}', *options)

    def peer(self, workload: str, name: str, n: int, side: int) -> Timing:
        sizes = [f"--samples={n}", f"--side={side}", f"--seconds={self.seconds}"]
        command = [sys.executable, str(HERE / "peers.py"), workload, name, *sizes]
        return Timing.of_peer(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))

    def row(self, workload: str, name: str, ours: Timing, theirs: Timing, slack: float | None = 0.0) -> str:
        """`slack` allows for grids that differ. With None, ours searches more weights and may only be higher."""
        allowed = 4 * ours.deviation * math.sqrt(1 / ours.trials + 1 / theirs.trials)
        difference = ours.mean_sup - theirs.mean_sup
        agrees = difference > -allowed if slack is None else abs(difference) < allowed + slack
        self.disagreements += not agrees
        rates = f"{ours.rate:,.1f} | {name} | {theirs.rate:,.1f} | {ours.rate / theirs.rate:,.1f}×"
        return f"| {workload} | {rates} | {ours.mean_sup:.3f}, {theirs.mean_sup:.3f}{'' if agrees else ' DISAGREE'} |"

    def against(self, workload: str, names: list[str], n: int, side: int, ours: Timing) -> Iterator[str]:
        # The peers' meridians have fewer, uneven steps, which costs them a little of the supremum.
        slack = 0.2 / math.sqrt(side) if workload == "perceptron" else 0.0
        for name in names:
            if (workload, name) != ("unit", "jax-count"):
                theirs = self.peer(workload, name, n, side)
                yield self.row(f"{workload}, n = {n:,}, {side}²", name, ours, theirs, slack)


def headline(bench: Bench) -> Iterator[str]:
    for workload, (n, side) in peers.SIZES.items():
        ours = bench.on_grid(workload, n, side, "--backend=cpu")
        yield from bench.against(workload, ["numba", "jax-count", "jax-dense"], n, side, ours)
    ours = bench.ours(f"samples = 10000\n{MODELS['perceptron']}", "--backend=cpu")
    theirs = bench.peer("perceptron", "numba", 10_000, 1024)
    yield bench.row("perceptron, n = 10,000, continuum", "numba, 1024²", ours, theirs, None)


def sizes(bench: Bench) -> Iterator[str]:
    for workload in peers.SIZES:
        for n in [100, 1000, 30_000, 1_000_000]:
            for side in [64, 512, 4096]:
                # Past these, the peer's set-up or one of its batches takes minutes.
                if side <= 512 and n * side**2 <= 1e10 if workload == "unit" else n * side <= 6e8:
                    ours = bench.on_grid(workload, n, side, "--backend=cpu")
                    yield from bench.against(workload, ["numba"], n, side, ours)


def fastest(bench: Bench, batches: list[peers.Batch]) -> Timing:
    timings = [Timing.of_peer(peers.measure(batch, bench.seconds)) for batch in batches]
    return max(timings, key=lambda timing: timing.rate)


def loss_matrices(bench: Bench, backend: str, peer: str, timed: Callable[[peers.Array, int], Timing]) -> Iterator[str]:
    file = bench.scratch / "losses.npy"
    for rows, candidates in [(2000, 100), (10_000, 1000), (100_000, 10_000)]:
        losses = data_peers.make_losses(file, rows, candidates)
        for kind, n in [("real", rows // 20), ("real", rows), ("0-1", rows)]:
            if kind == "0-1":
                data_peers.make_binary(file, losses)
            ours = bench.ours(f"samples = {n}\nlevels = [3.0]\nmodel.losses.file = '{file}'", f"--backend={backend}")
            yield bench.row(f"{kind} losses, {rows:,} × {candidates:,}, n = {n:,}", peer, ours, timed(losses, n))


def data(bench: Bench) -> Iterator[str]:
    def in_numpy(matrix: peers.Array, n: int) -> Timing:
        batches = [data_peers.multiply(matrix, n, size) for size in [64, 256]]
        return fastest(bench, [*batches, data_peers.gather(matrix, n)] if n < len(matrix) else batches)

    yield from loss_matrices(bench, "cpu", "NumPy", in_numpy)
    file = bench.scratch / "table.npy"
    model = f"levels = [1.5]\n[model.perceptron]\n[data]\nfile = '{file}'\nlabel = -1"
    for n in [500, 10_000]:
        table = data_peers.make_table(file, 10_000, 1)
        ours = bench.ours(f"samples = {n}\n{model}", "--backend=cpu")
        yield bench.row(
            f"table, 10,000 × 1, n = {n:,}", "NumPy", ours, fastest(bench, [data_peers.thresholds(table, n)])
        )
        table = data_peers.make_table(file, 10_000, 2)
        coarse, fine = (in_numpy(data_peers.random_perceptrons(table, side**2), n) for side in [64, 256])
        ours = bench.ours(f'samples = {n}\nsupremum = "grid"\ngrid = 64\n{model}', "--backend=cpu")
        yield bench.row(f"table, 10,000 × 2, n = {n:,}, 64²", "NumPy", ours, coarse, 0.03)
        ours = bench.ours(f"samples = {n}\n{model}", "--backend=cpu")
        yield bench.row(f"table, 10,000 × 2, n = {n:,}, continuum", "NumPy, 256²", ours, fine, None)


def gpu(bench: Bench) -> Iterator[str]:
    for workload, (n, side) in peers.SIZES.items():
        ours = bench.on_grid(workload, n, side, "--backend=gpu")
        on_cpu = bench.on_grid(workload, n, side, "--backend=cpu", "--threads=2")
        yield bench.row(f"{workload}, n = {n:,}, {side}²", "our CPU, 2 threads", ours, on_cpu)
        yield from bench.against(workload, ["jax-count", "jax-dense"], n, side, ours)
    config = f"samples = 10000\n{MODELS['perceptron']}"
    ours, on_cpu = bench.ours(config, "--backend=gpu"), bench.ours(config, "--backend=cpu", "--threads=2")
    yield bench.row("perceptron, n = 10,000, continuum", "our CPU, 2 threads", ours, on_cpu)

    def in_jax(matrix: peers.Array, n: int) -> Timing:
        return fastest(bench, [data_peers.multiply_in_jax(matrix, n, size) for size in [256, 4096]])

    # Else JAX would keep most of the card's memory from clumpsim.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    yield from loss_matrices(bench, "gpu", "JAX", in_jax)


def main() -> None:
    suites: dict[str, Callable[[Bench], Iterator[str]]] = {run.__name__: run for run in [headline, sizes, data, gpu]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=suites, nargs="?", default="headline")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/clumpsim")
    parser.add_argument("--seconds", type=float, default=3, help="for each timing")
    args = parser.parse_args()
    if args.suite == "gpu":
        subprocess.run([str(args.binary), "devices", "--check"], check=True)
        where = [sys.executable, "-c", "import jax; print('\\nJAX runs on', jax.devices()[0].device_kind, '\\n')"]
        subprocess.run(where, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.binary, args.seconds, Path(scratch))
        print("| Workload | clumpsim, trials/s | Peer | Peer, trials/s | Ratio | Mean suprema |\n" + "|---" * 6 + "|")
        for row in suites[args.suite](bench):
            print(row, flush=True)
    sys.exit(1 if bench.disagreements else 0)


if __name__ == "__main__":
    main()
