/// A newly opened adapter. With none, says that the shaders did not run, which is a failure where they must.
pub fn gpu() -> Option<Backend> {
    use std::io::Write;
    static SAID: std::sync::Once = std::sync::Once::new();
    match Backend::open(BackendChoice::Gpu, None) {
        Ok(backend) => Some(backend),
        Err(error) => {
            assert!(std::env::var_os("CLUMPSIM_REQUIRE_GPU").is_none(), "the shaders did not execute: {error}");
            // The test harness would swallow `eprintln!`.
            SAID.call_once(|| drop(writeln!(std::io::stderr(), "\nno adapter: shader execution is skipped")));
            None
        }
    }
}

/// The CPU, and an adapter if there is one.
pub fn backends() -> Vec<Backend> {
    static GPU: std::sync::LazyLock<Option<Backend>> = std::sync::LazyLock::new(gpu);
    std::iter::once(Backend::cpu()).chain(GPU.clone()).collect()
}
