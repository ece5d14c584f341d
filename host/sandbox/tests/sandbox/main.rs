//! The conformance suite: what every kind of sandbox must do, and must not let happen.

/// Generates a test from each named function for every kind of sandbox.
macro_rules! for_every_kind {
    ($($test:ident),* $(,)?) => {
        for_every_kind!(@ wasi, Wasi, $($test),*);
        for_every_kind!(@ native, Native, $($test),*);
    };
    (@ $module:ident, $kind:ident, $($test:ident),*) => {
        mod $module {
            $(#[test] fn $test() {
                let kind = forge_core::documents::SandboxKind::$kind;
                if crate::support::check_available(kind, concat!(module_path!(), "::", stringify!($test))) {
                    super::$test(kind)
                }
            })*
        }
    };
}

mod confinement;
mod episodes;
mod limits;
#[cfg(target_os = "linux")]
mod native;
mod programs;
mod python;
mod support;
