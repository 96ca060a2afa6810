//! The `hashdiff` command.

use hashdiff_cli::Next;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hashdiff_cli::main(hashdiff_cli::command(), std::env::args_os().collect(), |_| Ok(Next::RunHere))
}
