break worth
#> file *shop.c, line 38.
run
#> worth (copy=..., count=3, rate=0.5) at *shop.c:38
print copy.at
#> {x = 1, y = 2}
print shelf[0]
#> {name = 0x* "lamp", at = {x = 1, y = 2}, price = 19.5, in_stock = 1, rating = -3, colour = GREEN, sizes = {{1, 2, 3}, {4, 5, 6}}, next = 0x* <shelf+56>}
print shelf[0].next->colour
#> = RED
print per_thread
#> = 77
print visits
#> = 40
ptype union word
#> unsigned int whole;
#> unsigned char bytes[4];
next
#0> 39*calls++;
next
#0> 40*if (count > 2) {
print calls
#0> = 1
print total
#0> = 58.5
break shop.c:42
continue
#> 42*probe();
print total
#0> = 1
#2> = <optimized out>
break area
continue
#0> area (corner=..., scale=3) at *shop.c:31
delete
break probe
continue
backtrace
#> #1 * in area (corner=..., scale=3) at *shop.c:32
#> #2 *worth (copy=..., count=3, rate=*) at *shop.c:45
#> #3 * in main () at *shop.c:77
up
print base
#0> = 2
delete
break many:again
continue
#0> many (a=122 'z', b=-2, c=3, d=4, e=true, f=6, g=7, h=8.5) at *shop.c:68
#2> many (*c=3, *g=7, h=8.5) at *shop.c:68
print squares
#> = {0, 1, 4}
print aligned
#> = {7, 6}
print/x wide
#0> = 0x1000000000000000000
delete
finish
#> Value returned is * = 18
# Optimised, nothing is left of the line after its call.
#0: next
frame
#> 80*probe();
info locals
#0> word = {whole = 16909060, bytes = "\004\003\002\001"}
#0> callback = 0x* <many>
#> value = 30.25
#> total = 60
#> rest = 18
print sum(2, 4, 5)
#> = 9
set variable total = 61
continue
#0> 30.25 61 18 78 47
#> exited normally
