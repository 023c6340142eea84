//! Finding symbols in the process and in shared libraries.

use std::ffi::{CStr, CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;

use crate::Error;

/// What compiled C and C++ expect to be linked with. Each is loaded when a symbol is first missing.
const RUNTIMES: [&CStr; 4] = [c"libm.so.6", c"libgcc_s.so.1", c"libstdc++.so.6", c"libatomic.so.1"];

/// A handle from `dlopen`. It is never closed, since addresses in it may have gone anywhere.
#[derive(Clone, Copy)]
struct Library(*mut c_void);

// SAFETY: the dynamic linker's functions take a handle on any thread.
unsafe impl Send for Library {}
unsafe impl Sync for Library {}

impl Library {
    const PROCESS: Self = Self(libc::RTLD_DEFAULT);

    /// Safety: this runs the library's constructors.
    unsafe fn open(path: &CStr) -> Option<Self> {
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// Searches the library, then those that it depends on.
    fn find(self, name: &CStr, version: Option<&CStr>) -> Option<usize> {
        // SAFETY: the handle is open, and the strings end with zeros.
        let address = match version {
            Some(version) => unsafe { libc::dlvsym(self.0, name.as_ptr(), version.as_ptr()) },
            None => unsafe { libc::dlsym(self.0, name.as_ptr()) },
        };
        (!address.is_null()).then_some(address as usize)
    }

    fn contains(self, address: usize) -> bool {
        const RTLD_DL_LINKMAP: c_int = 2;
        let (mut own, mut found) = (null_mut::<c_void>(), null_mut());
        let mut info = std::mem::MaybeUninit::uninit();
        // SAFETY: each call only writes to the places that it is given.
        unsafe {
            libc::dlinfo(self.0, libc::RTLD_DI_LINKMAP, (&raw mut own).cast());
            libc::dladdr1(address as _, info.as_mut_ptr(), &mut found, RTLD_DL_LINKMAP);
        }
        own == found
    }
}

/// The libraries that a linker searches.
#[derive(Default)]
pub(crate) struct Libraries {
    loaded: Vec<Library>,
    runtimes: [OnceLock<Option<Library>>; RUNTIMES.len()],
}

impl Libraries {
    /// Safety: this runs the library's constructors.
    pub(crate) unsafe fn load(&mut self, path: &Path) -> Result<(), Error> {
        let name = CString::new(path.as_os_str().as_bytes()).ok().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| Error::Library(format!("{path:?}: it is not a file's name")))?;
        let Some(library) = (unsafe { Library::open(&name) }) else {
            // SAFETY: `dlopen` has just failed on this thread, so there is a message.
            let reason = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
            let subject = format!("{}: ", path.display());
            return Err(Error::Library(format!("{subject}{}", reason.trim_start_matches(&subject))));
        };
        self.loaded.push(library);
        Ok(())
    }

    /// The address of `name` or `name@VERSION`; for a thread-local variable, that of this thread's copy.
    pub(crate) fn find(&self, name: &[u8]) -> Option<usize> {
        let (name, version) = match name.iter().position(|&byte| byte == b'@') {
            Some(at) => (&name[..at], Some(&name[at + 1..])),
            // Programs get these from the static libgcc; the shared one has no default version of them.
            None if matches!(name, b"__cpu_model" | b"__cpu_indicator_init") => {
                (name, Some(&b"GCC_4.8.0"[..]))
            }
            None => (name, None),
        };
        let (name, version) = (CString::new(name).ok()?, version.map(CString::new).transpose().ok()?);
        let find = |library: &Library| library.find(&name, version.as_deref());
        let runtimes = self.runtimes.iter().zip(RUNTIMES).filter_map(|(library, path)| {
            // SAFETY: the system's own libraries are safe to load.
            library.get_or_init(|| unsafe { Library::open(path) }).as_ref()
        });
        // What a library only depends on comes after the process, which may have replaced `malloc`.
        (self.loaded.iter().find_map(|library| find(library).filter(|&address| library.contains(address))))
            .or_else(|| [&Library::PROCESS].into_iter().chain(&self.loaded).chain(runtimes).find_map(find))
    }
}

/// The dynamic linker's number for the thread-local block that an address of this thread's is in,
/// and the offset there.
pub(crate) fn thread_local_at(address: usize) -> Option<(usize, usize)> {
    type Search = (usize, Option<(usize, usize)>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a loaded object, and `search` is the one below.
        let (info, (address, found)) = unsafe { (&*info, &mut *search.cast::<Search>()) };
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let offset = address.wrapping_sub(info.dlpi_tls_data as usize);
        if headers.iter().any(|header| header.p_type == libc::PT_TLS && (offset as u64) < header.p_memsz) {
            *found = Some((info.dlpi_tls_modid, offset));
        }
        found.is_some().into()
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` treats its last argument as a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
