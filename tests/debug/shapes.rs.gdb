break shapes::Shape::size
run
#> shapes::Shape::size (self=*0x*, scale=3) at *shapes.rs:37
print *self
#> = shapes::Shape::Dot
continue
print *self
#> = shapes::Shape::Circle{centre: shapes::Point {x: 1, y: 2}, radius: 2.5}
next
#> 39*Shape::Circle
delete
break shapes.rs:30
continue
backtrace
#> #0 *shapes::span (*) at *shapes.rs:30
#> #1 *shapes::Shape::size (self=*, scale=3) at *shapes.rs:40
#> #2 * in shapes::main () at *shapes.rs:66
print to
#0> = shapes::Point {x: 4, y: 8}
#2> = shapes::Point {x: *, y: 8}
print across
#0> = 3
frame 2
print total
#0> = 9
print shapes[2]
#> = shapes::Shape::Line(shapes::Point {x: 1, y: 2}, shapes::Point {x: 4, y: 8})
delete
break shapes::audit
continue
#> shapes::audit (ledger=..., wide=3802951800684688204490109616128, maybe=...) at *shapes.rs:49
# gdb 13 fails an assertion when it prints an enum that is in several registers.
#0: print maybe
#0> = core::option::Option<u8>::Some(9)
print ledger
#0> = shapes::Ledger {entries: [5, 6, 7, 8], owner: "ada"}
until 52
print first
#> = 20
print ledger.entries
#0> = [5, 6, 7, 8]
print shapes::DRAWN
#> = 40
break shapes.rs:71
continue
print audited
#0> = 20
continue
#> 36 57 41
