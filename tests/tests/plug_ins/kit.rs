//! Our plug-ins pass the test kit, and wrong ones are told what they break.

use mcp_driver::test_kit::{Duty, check_http_client, check_runtime};
use mcp_driver::{BoxFuture, Error, Instant, Runtime};
#[cfg(unix)]
use mcp_driver::{Channel, Command, process::Launcher, process::Process, test_kit::check_launcher};
use mcp_transport_blocking::plug_ins::*;
use mcp_transport_tokio::plug_ins::*;

use crate::flawed_http::Flaw;

#[test]
fn the_blocking_drivers_plug_ins_pass() {
    check_runtime(ThreadRuntime::new()).unwrap();
    check_http_client(ThreadRuntime::new(), UreqClient::new()).unwrap();
    #[cfg(unix)]
    check_launcher(ThreadRuntime::new(), ThreadLauncher::new()).unwrap();
}

#[test]
fn the_tokio_drivers_plug_ins_pass() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    check_runtime(TokioRuntime::current()).unwrap();
    check_http_client(TokioRuntime::current(), HyperClient::new()).unwrap();
    #[cfg(unix)]
    check_launcher(TokioRuntime::current(), TokioLauncher::new(TokioRuntime::current())).unwrap();
}

#[test]
#[ignore = "waits out the kit's timeouts; `.ci/run mistakes` runs it"]
fn each_mistake_of_an_http_client_is_named() {
    check_http_client(ThreadRuntime::new(), Flaw::None).unwrap();
    // Side by side, as several show only when the kit's time is up.
    std::thread::scope(|scope| {
        for (flaw, duty, is_the_only_one) in [
            (Flaw::DropsHeaders, Duty::PassOnUnchanged, true),
            (Flaw::Resends, Duty::SendOnce, false),
            (Flaw::FollowsRedirects, Duty::FollowNoRedirect, true),
            (Flaw::IgnoresAborts, Duty::HangUpOnAbort, true),
            (Flaw::SaysNotSent, Duty::ReportWhatWasSent, true),
            (Flaw::SaysComplete, Duty::ReportWhatWasSent, true),
            (Flaw::FailsOnStatus, Duty::ReportEveryStatus, true),
            (Flaw::BuffersTheBody, Duty::StreamTheBody, false),
            (Flaw::Blocks, Duty::RunSideBySide, false),
            (Flaw::KeepsFailuresQuiet, Duty::ReportTheEnd, false),
            (Flaw::IgnoresTheNetwork, Duty::HonourNetworkSettings, true),
        ] {
            scope.spawn(move || {
                let report =
                    check_http_client(ThreadRuntime::new(), flaw).expect_err(&format!("{flaw:?} passed"));
                let names_others = report.duties().any(|broken| broken != duty);
                assert!(report.breaks(duty) && !(is_the_only_one && names_others), "{flaw:?}: {report}");
            });
        }
    });
}

#[test]
fn a_runtime_that_does_not_sleep_is_named() {
    #[derive(Clone)]
    struct Sleepless(ThreadRuntime);
    impl Runtime for Sleepless {
        fn now(&self) -> Instant {
            Instant::ZERO
        }
        fn sleep_until(&self, _: Instant) -> BoxFuture {
            Box::pin(async {})
        }
        fn spawn(&self, task: BoxFuture) -> Result<(), Error> {
            self.0.spawn(task)
        }
        fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
            Ok(())
        }
    }
    let report = check_runtime(Sleepless(ThreadRuntime::new())).unwrap_err();
    assert_eq!(report.duties().collect::<Vec<_>>(), [Duty::RunTasks, Duty::KeepTime]);
    assert!(report.breaks(Duty::KeepTime) && !report.breaks(Duty::Kill));
}

#[cfg(unix)]
#[test]
#[ignore = "waits out the kit's timeouts; `.ci/run mistakes` runs it"]
fn a_launcher_that_drops_variables_and_only_asks_is_named() {
    #[derive(Clone)]
    struct Careless;
    struct Polite(Box<dyn Process>);
    impl Launcher for Careless {
        fn launch(&self, command: &Command, channel: Channel) -> Result<Box<dyn Process>, Error> {
            let command = Command::new(command.get_program()).args(command.get_args());
            Ok(Box::new(Polite(ThreadLauncher::new().launch(&command, channel)?)))
        }
    }
    impl Process for Polite {
        fn terminate(&self) {
            self.0.terminate();
        }
        fn kill(&self) {
            self.0.terminate();
        }
    }
    let report = check_launcher(ThreadRuntime::new(), Careless).unwrap_err();
    assert_eq!(report.duties().collect::<Vec<_>>(), [Duty::PassOnUnchanged, Duty::Kill]);
}
