//! The `hashdiff` command.

use hashdiff_cli::Next;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    put_off_huge_pages();
    hashdiff_cli::main(hashdiff_cli::command(), std::env::args_os().collect(), |_| Ok(Next::RunHere))
}

/// Huge pages speed up the large tables of a long job. A short one only pays for clearing them, and takes more memory.
#[cfg(target_os = "linux")]
fn put_off_huge_pages() {
    use nix::sys::prctl::{get_thp_disable, set_thp_disable};
    const SHORT_JOB: std::time::Duration = std::time::Duration::from_secs(2);

    if get_thp_disable() == Ok(false) && set_thp_disable(true).is_ok() {
        // Any failure here costs only time.
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(SHORT_JOB);
            set_thp_disable(false)
        });
    }
}
