//! The hardware of QEMU's `lm3s6965evb`: a UART, a clock and a heap. A port replaces this file.

use core::mem::MaybeUninit;
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use cortex_m::peripheral::{SCB, syst::SystClkSource};
use embedded_hal::serial::Read;
use linked_list_allocator::LockedHeap;
use mcp_proto::Instant;
use pl011_qemu::{PL011, UART1};
use static_cell::ConstStaticCell;

use crate::HEAP_SIZE;

const CYCLES_PER_MILLISECOND: u32 = 12_500;

#[global_allocator]
static HEAP: LockedHeap = LockedHeap::empty();
static HEAP_MEMORY: ConstStaticCell<[MaybeUninit<u8>; HEAP_SIZE]> =
    ConstStaticCell::new([MaybeUninit::uninit(); HEAP_SIZE]);

/// The milliseconds that `Board::now` has not counted yet.
static TICKS: AtomicU32 = AtomicU32::new(0);

pub struct Board {
    uart: PL011<UART1>,
    now: Instant,
}

impl Board {
    /// Sets the hardware up. Nothing may allocate before this.
    pub fn start() -> Self {
        let (Some(mut core), Some(uart)) = (cortex_m::Peripherals::take(), UART1::take()) else {
            panic!("the board was started twice");
        };
        HEAP.lock().init_from_slice(HEAP_MEMORY.take());
        core.SYST.set_clock_source(SystClkSource::Core);
        core.SYST.set_reload(CYCLES_PER_MILLISECOND - 1);
        core.SYST.clear_current();
        core.SYST.enable_interrupt();
        core.SYST.enable_counter();
        Self { uart: PL011::new(uart), now: Instant::ZERO }
    }

    /// The time since the start. It does not wrap, as a count of ticks would after 49 days.
    pub fn now(&mut self) -> Instant {
        self.now += Duration::from_millis(TICKS.swap(0, Relaxed).into());
        self.now
    }

    /// The next byte that has arrived, if one has.
    pub fn try_read(&mut self) -> Option<u8> {
        self.uart.read().ok()
    }

    pub fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.uart.write_byte(byte));
    }
}

pub fn heap_used() -> usize {
    HEAP.lock().used()
}

/// Sleeps until the next tick at the latest.
pub fn sleep() {
    cortex_m::asm::wfi();
}

#[cortex_m_rt::exception]
fn SysTick() {
    TICKS.fetch_add(1, Relaxed);
}

/// A full heap ends here too.
#[panic_handler]
fn restart(_: &PanicInfo<'_>) -> ! {
    SCB::sys_reset()
}
