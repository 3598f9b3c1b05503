fn main() -> std::process::ExitCode {
    deop::main()
}
