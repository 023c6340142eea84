break zoo::Dog::noise
run
#> zoo::Dog::noise (this=*0x*, times=3) at *zoo.cpp:36
print *this
#> {<zoo::Animal> = {<zoo::Tagged> = {tag = 7}, * legs = 4, diet = zoo::Diet::Meat}, tricks = 12
print zoo::Animal::count
#> = 1
print zoo::Animal::max_legs
#> = 8
ptype zoo::Dog
#> class zoo::Dog : public zoo::Animal {
#> private:
#> long tricks;
#> virtual int noise(int) const;
next
#> 37*probe();
print barks
#0> = 12
up
#> in main () at *zoo.cpp:68
set print object on
print animal
#0> (zoo::Dog &) @0x*
delete
print dog.noise(1)
#0> = 17
break zoo.cpp:48
continue
backtrace
#> #0 *zoo::Pen<short, 3>::total (this=*, start=*) at *zoo.cpp:48
#> #1 *operator() (this=*, extra=*) at *zoo.cpp:71
#> #2 *main () at *zoo.cpp:75
print sum
#0> = 16
print places
#0> = {1, 2, 3}
up
print noise
#0> = 27
delete
break label
continue
#0> label (name=*, ages=*) at *zoo.cpp:57
#2> label (name=*, ages=*) at *zoo.cpp:56
print name._M_string_length
#> = 3
until 59
print result._M_local_buf
#> "rex!"
print oldest
#> = 5
break zoo.cpp:80
continue
#> main () at *zoo.cpp:80
print length
#> = 4
print fed
#> = 43
print noise
#> = 27
continue
#> 27 43 4
