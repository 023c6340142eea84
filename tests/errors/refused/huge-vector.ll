@lanes = global <8192 x i8> zeroinitializer
