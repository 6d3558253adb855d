//! The long runs. `tests/soak/run` starts each in a process of its own; it prints a line, or panics.

mod driver;
mod machines;
mod server;
mod sockets;
mod usage;

use driver::Driver;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse::<usize>().expect("a number");
    let report = match *arguments.iter().map(String::as_str).collect::<Vec<_>>() {
        ["serve", driver, address, capacity, journal] => {
            return server::serve(driver, address, number(capacity), journal);
        }
        ["simulation", runs, seed] => machines::simulation(number(runs), number(seed)),
        ["scaling"] => machines::scaling(),
        ["calls", driver, revision, calls] => sockets::calls(&Driver::named(driver), revision, number(calls)),
        ["connects", driver, connects] => sockets::connects(&Driver::named(driver), number(connects)),
        ["streams", streams] => sockets::streams(number(streams)),
        ["restarts", driver, revision] => sockets::restarts(&Driver::named(driver), revision),
        ["overload", driver, revision] => sockets::overload(&Driver::named(driver), revision),
        _ => panic!("see tests/soak/run for the arguments"),
    };
    println!("{report}");
}
