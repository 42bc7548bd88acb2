//! One thread's trials per second through the library, on the CPU and on any hardware GPU.

use clumpsim::{Backend, BackendChoice, Config, Engine};
use criterion::{Criterion, Throughput};
use std::time::Duration;

const CASES: [(&str, &str); 18] = [
    ("perceptron grid", "samples = 10000; supremum = 'grid'; grid = 1024; model.perceptron.dim = 2"),
    ("orthant grid", "samples = 10000; supremum = 'grid'; grid = 1024; model.orthant.dim = 2"),
    ("unit grid", "samples = 10000; supremum = 'grid'; grid = 256; model.unit = { teacher = [1, 0.5], noise = 0.3 }"),
    ("circle", "samples = 400; model.perceptron.dim = 1"),
    ("circle, tilted", "samples = 400; sampler = 'importance'; model.perceptron.dim = 1"),
    ("sphere, small", "samples = 200; model.perceptron.dim = 2"),
    ("sphere, large", "samples = 10000; model.perceptron.dim = 2"),
    ("sphere, refined", "samples = 100000; model.perceptron.dim = 2"),
    ("sphere, normalized", "samples = 1000; statistic = 'normalized'; model.perceptron.dim = 2"),
    ("sphere, clumps", "samples = 1000; clumps = true; model.perceptron.dim = 2"),
    ("orthants in 3", "samples = 1000; model.orthant.dim = 3"),
    ("rectangles", "samples = 100; model.rectangle.dim = 2"),
    ("perceptron in 100", "samples = 1000; model.perceptron.dim = 100"),
    ("orthants in 100", "samples = 1000; model.orthant.dim = 100"),
    ("unit", "samples = 200; model.unit = { teacher = [1, 0.5], noise = 0.3 }"),
    (
        "hidden layer",
        "samples = 200; model.hidden = { units = 10, teacher = [[1, 0, 0, 0], [0, 1, 1, 0]], noise = 0.3 }",
    ),
    ("Gaussian sphere", "samples = 'gaussian'; model.perceptron.dim = 2"),
    ("loss matrix", "model.losses.file = 'configs/data/losses.csv'"),
];

fn main() -> clumpsim::Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("one thread can be started");
    let gpu = Some(Backend::open(BackendChoice::Auto, None)?).filter(Backend::is_gpu);
    for backend in std::iter::once(Backend::cpu()).chain(gpu) {
        let numbers: Vec<u64> = (0..if backend.is_gpu() { 256 } else { 8 }).collect();
        let mut group = criterion.benchmark_group(if backend.is_gpu() { "gpu" } else { "cpu" });
        group.throughput(Throughput::Elements(numbers.len() as u64));
        for (name, config) in CASES {
            let sampler = if config.contains("sampler") { "" } else { "sampler = 'plain'" };
            let experiment =
                Config::parse(&format!("levels = [1.5, 2.0]; {sampler}; {config}").replace("; ", "\n"))?.resolve()?;
            let engine = Engine::new(&experiment.cases[0], &backend)?;
            group.bench_function(name, |bencher| {
                bencher.iter(|| pool.install(|| engine.run(&numbers).expect("the trials run")))
            });
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}
