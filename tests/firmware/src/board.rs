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

const HEAP_SIZE: usize = 16 << 10;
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

    pub fn heap_used(&self) -> usize {
        HEAP.lock().used()
    }

    /// Waits for the end of a line or of the buffer. With one line at a time, replies cannot pile up.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        for index in 0..buffer.len() {
            buffer[index] = self.read_byte();
            if buffer[index] == b'\n' {
                return &buffer[..=index];
            }
        }
        buffer
    }

    pub fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.uart.write_byte(byte));
    }

    fn read_byte(&mut self) -> u8 {
        loop {
            match self.uart.read() {
                Ok(byte) => return byte,
                // The next tick ends the sleep.
                Err(_) => cortex_m::asm::wfi(),
            }
        }
    }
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
