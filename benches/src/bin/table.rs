fn main() {
    mcp_benches::table::print(&std::env::args().skip(1).collect::<Vec<_>>());
}
