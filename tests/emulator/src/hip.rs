//! The stand-in for `libamdhip64.so`.

#![allow(non_snake_case, reason = "as in hip_runtime_api.h")]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};

use crate::config::{CONFIG, DEVICE_NAME, MULTIPROCESSORS, warp_of};
use crate::machine::{Device, Handle, Side, describe, device};
use crate::{Failure, deliver, deliver_text, export};

thread_local! {
    static CURRENT: Cell<Device> = const { Cell::new(Device(0)) };
}

pub(crate) fn current() -> Device {
    CURRENT.get()
}

fn on_device() -> Side {
    Side::Device(current().0)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: c_int) -> *const c_char {
    describe(status)
}

export! {
    #[spared] fn hipGetLastError() { Ok(()) }
    fn hipRuntimeGetVersion(version: *mut c_int) { deliver(version, CONFIG.rocm().0 * 10_000_000 + CONFIG.rocm().1 * 100_000 + 51_831) }
    fn hipGetDeviceCount(count: *mut c_int) {
        deliver(count, CONFIG.devices as c_int).and((CONFIG.devices > 0).then_some(()).ok_or(Failure::NoDevice))
    }
    #[spared] fn hipGetDevice(number: *mut c_int) { deliver(number, current().0 as c_int) }
    #[spared] fn hipSetDevice(number: c_int) { device(number).map(|device| CURRENT.set(device)) }
    // The offsets are those that a C compiler gives the header's struct.
    fn hipGetDevicePropertiesR0600(properties: *mut u8, number: c_int) {
        device(number)?;
        properties.write_bytes(0x55, 1472);
        deliver_text(properties, 256, DEVICE_NAME);
        deliver_text(properties.add(1160), 256, &format!("{}:sramecc+:xnack-", CONFIG.architecture));
        deliver(properties.add(288).cast(), CONFIG.memory)?;
        deliver(properties.add(308).cast(), warp_of(&CONFIG.architecture) as c_int)?;
        deliver(properties.add(336).cast(), CONFIG.most_blocks)?;
        deliver(properties.add(388).cast(), MULTIPROCESSORS)
    }

    fn hipMemGetInfo(free: *mut usize, total: *mut usize) { deliver(free, current().free_bytes()).and(deliver(total, CONFIG.memory)) }
    fn hipMalloc(address: *mut usize, bytes: usize) { deliver(address, current().allocate(on_device(), bytes)?) }
    #[spared] fn hipFree(address: usize) { current().free(on_device(), address) }
    fn hipHostMalloc(address: *mut usize, bytes: usize, _flags: u32) { deliver(address, current().allocate(Side::Host, bytes)?) }
    #[spared] fn hipHostFree(address: usize) { current().free(Side::Host, address) }

    fn hipStreamCreateWithFlags(stream: *mut Handle, _flags: u32) { deliver(stream, current().create_stream()) }
    #[spared] fn hipStreamDestroy(stream: Handle) { current().destroy_stream(stream) }
    fn hipStreamGetDevice(stream: Handle, number: *mut c_int) { deliver(number, current().find_stream(stream)?.device as c_int) }
    fn hipStreamSynchronize(stream: Handle) { current().synchronize_stream(stream) }
    fn hipStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) { current().wait_for_event(stream, event) }
    fn hipEventCreateWithFlags(event: *mut Handle, _flags: u32) { deliver(event, current().create_event()) }
    #[spared] fn hipEventDestroy(event: Handle) { current().destroy_event(event) }
    fn hipEventRecord(event: Handle, stream: Handle) { current().record_event(event, stream) }
    fn hipEventSynchronize(event: Handle) { current().synchronize_event(event) }

    fn hipMemcpyAsync(to: usize, from: usize, bytes: usize, kind: c_int, stream: Handle) {
        let (source, target) = match kind {
            1 => (Side::Host, on_device()),
            2 => (on_device(), Side::Host),
            3 => (on_device(), on_device()),
            _ => return Err(Failure::InvalidValue),
        };
        current().copy(stream, [(source, from), (target, to)], bytes)
    }
    fn hipMemsetAsync(address: usize, value: c_int, bytes: usize, stream: Handle) { current().set(stream, address, value as u8, bytes) }

    fn hipModuleLoadData(module: *mut Handle, image: *const u8) { deliver(module, current().load_module(image)?) }
    #[spared] fn hipModuleUnload(module: Handle) { current().unload_module(module) }
    fn hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) {
        deliver(function, current().function(module, CStr::from_ptr(name))?)
    }
    fn hipModuleLaunchKernel(
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
        stream: Handle, arguments: *const *const u8, _extra: usize,
    ) {
        current().launch(function, [gx, gy, gz, bx, by, bz, shared], stream, arguments)
    }
}
