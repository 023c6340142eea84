@wide = global i8388609 0
