//! Functions that take and return vectors of `i1`, and their callers.

use super::program::Program;

pub fn callers_and_callees() -> [String; 2] {
    let (mut callers, mut declarations, mut callees) = (Program::default(), String::new(), String::new());
    for count in [2, 3, 4, 8, 16, 32, 64] {
        let (mask, bytes) = (format!("<{count} x i1>"), format!("<{count} x i8>"));
        let callee = format!("{mask} @mix{count}({mask} %m, <16 x i32> %v, {mask} %n)");
        let body = format!(
            "%a = load {bytes}, ptr %in; %b = load {bytes}, ptr %pb; %c = load {bytes}, ptr %pc; %v = load <16 x i32>, ptr %pc; \
             %m = icmp slt {bytes} %a, %b; %n = trunc {bytes} %c to {mask}; %k = call {callee}; \
             %r = select {mask} %k, {bytes} %a, {bytes} %c; store {bytes} %r, ptr %out"
        );
        callers.add(&format!("passing {mask}"), "i8", &body, None);
        declarations += &format!("declare {callee}\n");
        callees += &format!(
            "define {callee} {{\n  %last = extractelement <16 x i32> %v, i64 15\n  %odd = trunc i32 %last to i1\n  \
             %x = xor {mask} %m, %n\n  %r = select i1 %odd, {mask} %x, {mask} %n\n  ret {mask} %r\n}}\n"
        );
    }
    [callers.finish() + &declarations, callees]
}
