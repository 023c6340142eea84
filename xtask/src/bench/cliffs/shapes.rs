//! Modules that make compilers slow. Each defines `i64 @f(ptr %p, i64 %x)`, where `%p` has 2^17 words.

use std::fmt::Write;

/// A family of modules, one for each size.
pub struct Shape {
    pub name: &'static str,
    write: fn(&mut Text, usize),
}

/// The body of `@f`, and what stands outside it.
#[derive(Default)]
struct Text {
    body: String,
    globals: String,
}

macro_rules! put {
    ($out:expr, $($format:tt)*) => { _ = writeln!($out, $($format)*) };
}

impl Shape {
    pub fn module(&self, size: usize) -> String {
        let mut text = Text::default();
        (self.write)(&mut text, size);
        format!(
            "{}define i64 @f(ptr %p, i64 %x) {{\nentry:\n%v0 = add i64 %x, 1\n{}}}\n",
            text.globals, text.body
        )
    }
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "chain", write: chain },
    Shape { name: "stores", write: stores },
    Shape { name: "live", write: live },
    Shape { name: "switch", write: switch },
    Shape { name: "decided", write: decided },
    Shape { name: "diamonds", write: diamonds },
    Shape { name: "loops", write: loops },
    Shape { name: "calls", write: calls },
    Shape { name: "inlined", write: inlined },
    Shape { name: "nest", write: nest },
    Shape { name: "conditions", write: conditions },
    Shape { name: "uneven", write: uneven },
    Shape { name: "exits", write: exits },
    Shape { name: "invokes", write: invokes },
    Shape { name: "irreducible", write: irreducible },
    Shape { name: "aggregate", write: aggregate },
    Shape { name: "initialiser", write: initialiser },
    Shape { name: "functions", write: functions },
];

/// A word of memory that is far from those for neighbouring numbers.
fn scattered(index: usize) -> usize {
    index * 7919 % (1 << 17)
}

impl Text {
    /// Defines `%a{index}`, the address of a word.
    fn address(&mut self, index: usize) {
        put!(self.body, "%a{index} = getelementptr inbounds i64, ptr %p, i64 {}", scattered(index));
    }

    /// Defines `%l{index}`, a word of memory.
    fn load(&mut self, index: usize) {
        self.address(index);
        put!(self.body, "%l{index} = load i64, ptr %a{index}");
    }

    /// Defines `%v{index + 1}` from `%v{index}` and another value.
    fn mix(&mut self, index: usize, other: &str) {
        let op = ["add", "xor", "sub"][index % 3];
        put!(self.body, "%m{index} = mul i64 %v{index}, 31\n%v{} = {op} i64 %m{index}, {other}", index + 1);
    }
}

/// One long dependence chain.
fn chain(text: &mut Text, size: usize) {
    (0..size).for_each(|i| text.mix(i, &format!("%v{}", i.saturating_sub(1))));
    put!(text.body, "ret i64 %v{size}");
}

/// Scattered stores in one block.
fn stores(text: &mut Text, size: usize) {
    for i in 0..size {
        text.address(i);
        put!(text.body, "%s{i} = add i64 %x, {i}\nstore i64 %s{i}, ptr %a{i}");
    }
    put!(text.body, "ret i64 %x");
}

/// Values that are all live at once.
fn live(text: &mut Text, size: usize) {
    (0..size).for_each(|i| text.load(i));
    put!(text.body, "call void asm sideeffect \"\", \"~{{memory}}\"()");
    (0..size).for_each(|i| text.mix(i, &format!("%l{}", size - 1 - i)));
    put!(text.body, "ret i64 %v{size}");
}

/// A huge switch that feeds a phi.
fn switch(text: &mut Text, size: usize) {
    put!(text.body, "%key = urem i64 %x, {}\nswitch i64 %key, label %join [", 3 * size);
    (0..size).for_each(|i| put!(text.body, "i64 {}, label %case{i}", 3 * i + i % 2));
    put!(text.body, "]");
    (0..size).for_each(|i| put!(text.body, "case{i}:\n%c{i} = mul i64 %x, {}\nbr label %join", scattered(i)));
    put!(text.body, "join:\n%result = phi i64 [0, %entry]");
    (0..size).for_each(|i| put!(text.body, ", [%c{i}, %case{i}]"));
    put!(text.body, "ret i64 %result");
}

/// The same switch on a constant, so that all but one of its cases die.
fn decided(text: &mut Text, size: usize) {
    switch(text, size);
    text.body = text.body.replacen("switch i64 %key", "switch i64 6", 1);
}

/// Many diamonds over many stack variables.
fn diamonds(text: &mut Text, size: usize) {
    let variables = size / 10;
    (0..variables).for_each(|i| put!(text.body, "%slot{i} = alloca i64\nstore i64 %x, ptr %slot{i}"));
    for i in 0..size {
        let [read, written] = [i * 7, i * 13 + 1].map(|index| index % variables);
        text.load(i);
        put!(text.body, "%old{i} = load i64, ptr %slot{read}\n%is{i} = icmp ult i64 %old{i}, %l{i}");
        put!(text.body, "br i1 %is{i}, label %yes{i}, label %no{i}");
        put!(text.body, "yes{i}:\nstore i64 %l{i}, ptr %slot{written}\nbr label %join{i}");
        put!(text.body, "no{i}:\nstore i64 %old{i}, ptr %a{i}\nbr label %join{i}\njoin{i}:");
    }
    put!(text.body, "%result = load i64, ptr %slot0\nret i64 %result");
}

/// Many loops in sequence.
fn loops(text: &mut Text, size: usize) {
    put!(text.body, "%count = and i64 %x, 15\nbr label %before0");
    for i in 0..size {
        let next = i + 1;
        put!(text.body, "before{i}:\nbr label %loop{i}\nloop{i}:");
        put!(text.body, "%i{i} = phi i64 [0, %before{i}], [%n{i}, %loop{i}]");
        put!(text.body, "%s{i} = phi i64 [%v{i}, %before{i}], [%v{next}, %loop{i}]");
        put!(text.body, "%a{i} = getelementptr inbounds i64, ptr %p, i64 %i{i}\n%l{i} = load i64, ptr %a{i}");
        put!(
            text.body,
            "%m{i} = mul i64 %s{i}, 31\n%v{next} = xor i64 %m{i}, %l{i}\n%n{i} = add i64 %i{i}, 1"
        );
        put!(
            text.body,
            "%more{i} = icmp ult i64 %i{i}, %count\nbr i1 %more{i}, label %loop{i}, label %before{next}"
        );
    }
    put!(text.body, "before{size}:\nret i64 %v{size}");
}

/// A deep chain of internal calls.
fn calls(text: &mut Text, size: usize) {
    for i in 0..size {
        put!(text.globals, "define internal i64 @g{i}(i64 %x) {{\n%a = xor i64 %x, {i}");
        put!(text.globals, "%b = call i64 @g{}(i64 %a)\n%c = mul i64 %b, %a\nret i64 %c\n}}", i + 1);
    }
    put!(text.globals, "define internal i64 @g{size}(i64 %x) {{\nret i64 %x\n}}");
    put!(text.body, "%result = call i64 @g0(i64 %x)\nret i64 %result");
}

/// Many calls of one small function, in one block.
fn inlined(text: &mut Text, size: usize) {
    put!(text.globals, "define internal i64 @g(i64 %v0) {{");
    let mut callee = Text::default();
    (0..5).for_each(|i| callee.mix(i, "%v0"));
    put!(text.globals, "{}%high = lshr i64 %v5, 3\nret i64 %high\n}}", callee.body);
    (0..size).for_each(|i| put!(text.body, "%v{} = call i64 @g(i64 %v{i})", i + 1));
    put!(text.body, "ret i64 %v{size}");
}

/// Loops within loops, each of which runs once.
fn nest(text: &mut Text, size: usize) {
    put!(text.body, "%count = lshr i64 %x, 63\nbr label %head0");
    for i in 0..size {
        let above = i.checked_sub(1).map_or("entry".into(), |above| format!("head{above}"));
        put!(
            text.body,
            "head{i}:\n%i{i} = phi i64 [0, %{above}], [%n{i}, %latch{i}]\nbr label %head{}",
            i + 1
        );
    }
    put!(text.body, "head{size}:\nbr label %latch{}", size - 1);
    for i in (0..size).rev() {
        let exit = i.checked_sub(1).map_or("done".into(), |above| format!("latch{above}"));
        put!(text.body, "latch{i}:");
        text.address(i);
        put!(text.body, "store i64 %i{i}, ptr %a{i}\n%n{i} = add i64 %i{i}, 1");
        put!(
            text.body,
            "%more{i} = icmp ult i64 %i{i}, %count\nbr i1 %more{i}, label %head{i}, label %{exit}"
        );
    }
    put!(text.body, "done:\nret i64 %x");
}

/// Conditions within conditions, whose values meet in a chain of phis.
fn conditions(text: &mut Text, size: usize) {
    put!(text.body, "br label %test0");
    for i in 0..size {
        put!(text.body, "test{i}:");
        text.load(i);
        put!(
            text.body,
            "%is{i} = icmp ne i64 %l{i}, %v0\nbr i1 %is{i}, label %test{}, label %join{i}",
            i + 1
        );
    }
    put!(text.body, "test{size}:\nbr label %join{size}\njoin{size}:\n%r{size} = add i64 %x, 2");
    for (i, inner) in (0..size).map(|i| (i, i + 1)).rev() {
        put!(
            text.body,
            "br label %join{i}\njoin{i}:\n%r{i} = phi i64 [%l{i}, %test{i}], [%r{inner}, %join{inner}]"
        );
    }
    put!(text.body, "ret i64 %r0");
}

/// One huge block and then many small ones, so that tables which grew for the first are emptied often.
fn uneven(text: &mut Text, size: usize) {
    for i in 0..2 * size {
        text.load(i);
        text.mix(i, &format!("%l{i}"));
        put!(text.body, "store i64 %m{i}, ptr %a{i}");
        if i >= size {
            put!(
                text.body,
                "%is{i} = icmp eq i64 %l{i}, %x\nbr i1 %is{i}, label %done, label %next{i}\nnext{i}:"
            );
        }
    }
    put!(text.body, "ret i64 %v{}\ndone:\nret i64 0", 2 * size);
}

/// One loop with many ways out.
fn exits(text: &mut Text, size: usize) {
    put!(text.body, "br label %loop\nloop:\n%i = phi i64 [0, %entry], [%n, %test{size}]\nbr label %test0");
    for i in 0..size {
        put!(text.body, "test{i}:\n%c{i} = xor i64 %x, {i}\n%low{i} = urem i64 %c{i}, {}", size + i);
        put!(
            text.body,
            "%is{i} = icmp eq i64 %low{i}, %i\nbr i1 %is{i}, label %exit{i}, label %test{}",
            i + 1
        );
        put!(text.body, "exit{i}:\nret i64 %c{i}");
    }
    put!(text.body, "test{size}:\n%n = add i64 %i, 1\nbr label %loop");
}

/// Many invokes of a function that is inlined, which share a landing pad with a phi.
fn invokes(text: &mut Text, size: usize) {
    put!(text.globals, "define weak void @touch(ptr %p) {{\nstore i64 1, ptr %p\nret void\n}}");
    put!(text.globals, "define internal void @g(ptr %p) {{\ncall void @touch(ptr %p)\nret void\n}}");
    put!(text.globals, "declare i32 @__gcc_personality_v0(...)");
    put!(text.globals, "define i64 @h(ptr %p) personality ptr @__gcc_personality_v0 {{\nbr label %call0");
    for i in 0..size {
        put!(text.globals, "call{i}:\ninvoke void @g(ptr %p) to label %call{} unwind label %pad", i + 1);
    }
    let entries: Vec<_> = (0..size).map(|i| format!("[{i}, %call{i}]")).collect();
    put!(text.globals, "call{size}:\nret i64 1\npad:\n%which = phi i64 {}", entries.join(", "));
    put!(text.globals, "%exception = landingpad {{ptr, i32}} cleanup\nret i64 %which\n}}");
    put!(text.body, "%result = call i64 @h(ptr %p)\nret i64 %result");
}

/// A state machine whose cycles have many entries. It stops when its fuel runs out.
fn irreducible(text: &mut Text, size: usize) {
    put!(text.body, "%fuel = alloca i64\nstore i64 100000, ptr %fuel\nbr label %state0");
    for i in 0..size {
        put!(
            text.body,
            "state{i}:\n%f{i} = load i64, ptr %fuel\n%g{i} = sub i64 %f{i}, 1\nstore i64 %g{i}, ptr %fuel"
        );
        text.load(i);
        put!(
            text.body,
            "%m{i} = add i64 %l{i}, %g{i}\nstore i64 %m{i}, ptr %a{i}\n%low{i} = and i64 %m{i}, 4"
        );
        put!(text.body, "%fits{i} = icmp slt i64 %low{i}, %g{i}\n%is{i} = icmp eq i64 %low{i}, 0");
        put!(text.body, "%jumps{i} = and i1 %is{i}, %fits{i}");
        put!(text.body, "br i1 %jumps{i}, label %state{}, label %state{}", scattered(i) % size, i + 1);
    }
    put!(text.body, "state{size}:\nret i64 %x");
}

/// One huge structure on the stack, which is filled field by field and copied out.
fn aggregate(text: &mut Text, size: usize) {
    put!(text.globals, "%big = type {{ {} }}", vec!["i64"; size].join(", "));
    put!(text.body, "%object = alloca %big");
    for i in 0..size {
        put!(text.body, "%field{i} = getelementptr inbounds %big, ptr %object, i32 0, i32 {i}");
        put!(text.body, "%s{i} = xor i64 %x, {i}\nstore i64 %s{i}, ptr %field{i}");
    }
    put!(text.body, "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %object, i64 {}, i1 false)", 8 * size);
    put!(text.globals, "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)");
    put!(text.body, "ret i64 %x");
}

/// A huge table of the addresses of constants.
fn initialiser(text: &mut Text, size: usize) {
    (0..size).for_each(|i| put!(text.globals, "@c{i} = private unnamed_addr constant i64 {}", i / 2));
    let entries: Vec<_> = (0..size).map(|i| format!("{{ptr, i64}} {{ptr @c{i}, i64 {i}}}")).collect();
    put!(text.globals, "@table = internal constant [{size} x {{ptr, i64}}] [{}]", entries.join(", "));
    put!(
        text.body,
        "%key = urem i64 %x, {size}\n%entry.p = getelementptr {{ptr, i64}}, ptr @table, i64 %key"
    );
    put!(text.body, "%address = load ptr, ptr %entry.p\n%result = load i64, ptr %address\nret i64 %result");
}

/// Many tiny functions.
fn functions(text: &mut Text, size: usize) {
    (0..size).for_each(|i| {
        put!(text.globals, "define i64 @g{i}(i64 %x) {{\n%y = add i64 %x, {i}\nret i64 %y\n}}")
    });
    put!(text.body, "%result = call i64 @g{}(i64 %x)\nret i64 %result", size / 2);
}
