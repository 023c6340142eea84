@a = external global i8
@b = external global i8
@sum = global i64 add (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @b to i64))
