//! The `hashdiff` command.

use hashdiff_cli::Next;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    put_off_huge_pages();
    hashdiff_cli::main(hashdiff_cli::command(), std::env::args_os().collect(), |_| Ok(Next::RunHere))
}

/// Huge pages speed a long job up, but clearing them takes a short one longer than its work does.
#[cfg(target_os = "linux")]
fn put_off_huge_pages() {
    use nix::sys::prctl::{get_thp_disable, set_thp_disable};
    const SHORT_JOB: std::time::Duration = std::time::Duration::from_millis(40);

    if get_thp_disable() == Ok(false) && set_thp_disable(true).is_ok() {
        // Any failure here costs only time.
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(SHORT_JOB);
            set_thp_disable(false)
        });
    }
}
