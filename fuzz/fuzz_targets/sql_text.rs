//! Any text is rewritten or refused, with no panic and on a stack of 2 MiB. libFuzzer's `-timeout` bounds the time.
#![no_main]

mod sql;

use tenantwall::{Code, Scope};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    std::thread::scope(|threads| {
        std::thread::Builder::new().stack_size(2 << 20).spawn_scoped(threads, || rewrite(&text)).unwrap();
    });
});

fn rewrite(text: &str) {
    let scope = match text.len() % 4 {
        0 => Scope::shared(),
        1 => sql::tenant().write_shared().also_read(["other"]).unwrap(),
        _ => sql::tenant(),
    };
    for (_, rewriter) in &*sql::REWRITERS {
        match rewriter.rewrite_inline(text, &scope) {
            // The gaps of a plan are marked with NULs, and each must have been filled.
            Ok(rewritten) => assert!(!rewritten.contains('\0'), "{rewritten:?}"),
            Err(error) => assert_ne!(error.code(), Code::DatabaseError, "{error}"),
        }
    }
}
