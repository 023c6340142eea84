//! Reusing hash tables.

/// Empties a hash table of any kind. Over many uses, this takes time in proportion to what the table held, where
/// `clear` would pay each time for the largest size that it ever had.
#[macro_export]
macro_rules! clear_table {
    ($table:expr) => {
        if $table.capacity() > 16 * ($table.len() + 256) {
            $table = Default::default();
        } else {
            $table.clear();
        }
    };
}
