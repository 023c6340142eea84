@split = global i8 0, partition "feature"
